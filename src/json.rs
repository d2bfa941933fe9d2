//! Building blocks for views that borrow from a JSON payload.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A JSON string, borrowed unless it holds escapes. As in Kubernetes, null reads as `""`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text<'a>(Cow<'a, str>);

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(Cow::Borrowed(text))
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        null_as_default(deserializer).map(|Key(text)| Self(text))
    }
}

/// A string that cannot be null, such as a map's key.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// A JSON array. Null reads as empty.
#[derive(Clone, Debug)]
pub struct List<T>(Vec<T>);

impl<T> List<T> {
    pub(crate) fn shared(self) -> Vec<Arc<T>> {
        self.0.into_iter().map(Arc::new).collect()
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self(items)
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        null_as_default(deserializer).map(Self)
    }
}

#[cfg(feature = "schema")]
impl<T: schemars::JsonSchema> schemars::JsonSchema for List<T> {
    fn schema_name() -> Cow<'static, str> {
        Vec::<T>::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Option::<Vec<T>>::json_schema(generator)
    }
}

pub(crate) fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// For a key that narrows a rule: leaving it out widens the rule, so null must not pass for that.
pub(crate) fn never_null<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    T::deserialize(deserializer).map(Some)
}

/// Finishes `Deserialize` for structs derived with `#[serde(remote = "Self")]`, so that they come
/// from JSON objects only. Derived code alone would also fill the fields from an array, in order.
macro_rules! from_objects_only {
    ($($name:ident $(<$life:lifetime>)?),+ $(,)?) => {$(
        impl<'de $(: $life, $life)?> serde::Deserialize<'de> for $name $(<$life>)? {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize($crate::json::ObjectsOnly(deserializer))
            }
        }
    )+};
}

/// Declares views of Kubernetes objects: any field may be absent, and unknown ones are skipped.
macro_rules! views {
    () => {};
    ($(#[$meta:meta])* $vis:vis struct $name:ident<$life:lifetime> $body:tt $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Debug, Default, serde::Deserialize)]
        #[serde(remote = "Self", default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
        $vis struct $name<$life> $body
        from_objects_only!($name<$life>);
        views!($($rest)*);
    };
    ($(#[$meta:meta])* $vis:vis struct $name:ident $body:tt $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Debug, Default, serde::Deserialize)]
        #[serde(remote = "Self", default, rename_all = "camelCase")]
        $vis struct $name $body
        from_objects_only!($name);
        views!($($rest)*);
    };
}

pub(crate) struct ObjectsOnly<D>(pub D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for ObjectsOnly<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_map(ObjectVisitor(visitor))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// Keeps Rust's type names out of messages.
struct ObjectVisitor<V>(V);

impl<'de, V: Visitor<'de>> Visitor<'de> for ObjectVisitor<V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        self.0.visit_map(map)
    }
}

/// A view that picks its own entries out of a JSON object, where no struct would fit.
pub(crate) trait Entries<'de>: Default {
    /// Takes in the value of `key`, or skips it.
    fn entry<A: MapAccess<'de>>(&mut self, key: Text<'de>, map: &mut A) -> Result<(), A::Error>;

    fn from_object<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EntriesVisitor(PhantomData))
    }
}

struct EntriesVisitor<T>(PhantomData<T>);

impl<'de, T: Entries<'de>> Visitor<'de> for EntriesVisitor<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<T, A::Error> {
        let mut view = T::default();
        while let Some(Key(key)) = map.next_key()? {
            view.entry(Text(key), &mut map)?;
        }
        Ok(view)
    }
}

pub(crate) fn skip_value<'de, A: MapAccess<'de>>(map: &mut A) -> Result<(), A::Error> {
    map.next_value::<de::IgnoredAny>().map(drop)
}

/// Refuses a list once past its end, so that the error is not located at its first item.
pub(crate) fn refuse_list<'de, A: de::SeqAccess<'de>, T>(
    list: A,
    expected: &dyn de::Expected,
) -> Result<T, A::Error> {
    de::IgnoredAny.visit_seq(list)?;
    Err(de::Error::invalid_type(de::Unexpected::Seq, expected))
}

/// A JSON object as its entries, in order. The few lookups made are cheaper than building a tree.
#[derive(Debug)]
pub(crate) struct Map<'a, V>(pub Vec<(Text<'a>, V)>);

impl<V> Map<'_, V> {
    pub fn get(&self, key: &str) -> Option<&V> {
        let entry = self.0.iter().rfind(|(name, _)| **name == *key);
        entry.map(|(_, value)| value)
    }
}

impl<V> Default for Map<'_, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de: 'a, 'a, V: Deserialize<'de>> Entries<'de> for Map<'a, V> {
    fn entry<A: MapAccess<'de>>(&mut self, key: Text<'de>, map: &mut A) -> Result<(), A::Error> {
        self.0.push((key, map.next_value()?));
        Ok(())
    }
}

impl<'de: 'a, 'a, V: Deserialize<'de>> Deserialize<'de> for Map<'a, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_object(deserializer)
    }
}
