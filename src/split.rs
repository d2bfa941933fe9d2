//! Takes some entries out of a JSON object while a derived type reads the others, in one pass.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Is offered each entry of an object, in order.
pub(crate) trait Taker<'de>: Default {
    /// Reads the value of `key` from `map`, or leaves it there and returns false.
    fn take<A: MapAccess<'de>>(&mut self, key: &'de str, map: &mut A) -> Result<bool, A::Error>;
}

/// What an `F` has taken, and the `T` that the other entries make.
#[derive(Default)]
pub(crate) struct Split<F, T>(pub F, pub Box<T>);

impl<'de, F: Taker<'de>, T: Deserialize<'de>> Deserialize<'de> for Split<F, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(SplitVisitor(PhantomData))
    }
}

struct SplitVisitor<F, T>(PhantomData<(F, T)>);

impl<'de, F: Taker<'de>, T: Deserialize<'de>> Visitor<'de> for SplitVisitor<F, T> {
    type Value = Split<F, T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let mut rest = Rest { taker: F::default(), map };
        let others = Box::deserialize(MapAccessDeserializer::new(&mut rest))?;
        Ok(Split(rest.taker, others))
    }
}

/// The entries that are not taken.
struct Rest<F, A> {
    taker: F,
    map: A,
}

impl<'de, F: Taker<'de>, A: MapAccess<'de>> MapAccess<'de> for Rest<F, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key()? {
            if !self.taker.take(key, &mut self.map)? {
                return seed.deserialize(BorrowedStrDeserializer::new(key)).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
