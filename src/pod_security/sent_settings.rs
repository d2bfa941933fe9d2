//! Reads the settings that come with one request. They hold the exception sets of the whole cluster,
//! and building those of other namespaces would cost more than the verdict.

use std::fmt;

use serde::Deserializer;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::exceptions::{ExceptionSet, ExceptionSets};
use super::settings::PodSecurity;
use crate::edit::quoted;
use crate::json::{Key, Map};
use crate::pattern::any_matches;
use crate::{List, Pattern, decode};

/// The settings, without the sets that do not apply in `namespace`.
pub(super) fn read<'de, D: Deserializer<'de>>(
    namespace: &str,
    settings: D,
) -> Result<PodSecurity, D::Error> {
    settings.deserialize_map(Settings { namespace })
}

struct Settings<'n> {
    namespace: &'n str,
}

impl<'de> Visitor<'de> for Settings<'_> {
    type Value = PodSecurity;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<PodSecurity, A::Error> {
        let mut others =
            OtherKeys { map, sets: Sets { namespace: self.namespace, kept: Vec::new() } };
        let mut policy = PodSecurity::deserialize(MapAccessDeserializer::new(&mut others))?;
        policy.exception_sets = ExceptionSets(others.sets.kept);
        Ok(policy)
    }
}

/// Passes on every entry of the settings but `exceptionSets`, which it reads itself.
struct OtherKeys<'n, A> {
    map: A,
    sets: Sets<'n>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for OtherKeys<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key_seed(Key)? {
            if *key != *"exceptionSets" {
                return seed.deserialize(StrDeserializer::new(&key)).map(Some);
            }
            self.map.next_value_seed(&mut self.sets)?;
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

struct Sets<'n> {
    namespace: &'n str,
    kept: Vec<ExceptionSet>,
}

impl<'de> DeserializeSeed<'de> for &mut Sets<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, sets: D) -> Result<(), D::Error> {
        sets.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Sets<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut sets: A) -> Result<(), A::Error> {
        while let Some(name) = sets.next_key_seed(Key)? {
            let Some(set) = sets.next_value::<Option<Map<'_, &RawValue>>>()? else { continue };
            let namespaces =
                set.get("namespaces").map(|it| decode::parse::<List<Pattern>>(it.get()));
            if !matches!(namespaces, Some(Ok(list)) if !any_matches(&list, self.namespace)) {
                let entries: Vec<_> =
                    set.0.iter().map(|(key, it)| [&quoted(key), ":", it.get()].concat()).collect();
                let set = decode::parse(&["{", &entries.join(","), "}"].concat());
                self.kept.push(ExceptionSet::named(&name, set.map_err(de::Error::custom)?));
            }
        }
        Ok(())
    }
}
