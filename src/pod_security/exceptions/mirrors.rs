//! Registries that serve other registries' images under a prefix.

use serde::{Deserialize, Deserializer};

use super::image::ImageReference;
use crate::json::Map;
use crate::{FieldError, syntax};

/// The `registryMirrors` map. An entry that is null is absent, which is how a later Helm values
/// file removes one.
#[derive(Clone, Debug, Default)]
pub struct RegistryMirrors(Vec<(String, String)>);

impl RegistryMirrors {
    /// Each prefix and what it stands for, the longest prefix first.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(prefix, original)| (&**prefix, &**original))
    }

    /// The further names under which an image matches: one for each prefix that it is under, the
    /// longest first. An original is not looked up again.
    pub fn originals(&self, image: &str) -> Vec<String> {
        let image = ImageReference::parse(image);
        Vec::from_iter(self.originals_of(&image).map(|it| it.to_string()))
    }

    pub(super) fn originals_of<'i>(
        &'i self,
        image: &ImageReference<'i>,
    ) -> impl Iterator<Item = ImageReference<'i>> {
        self.iter().filter_map(|(prefix, original)| image.moved(prefix, original))
    }

    pub(in crate::pod_security) fn check(&self) -> Result<(), FieldError> {
        self.iter().try_for_each(|(prefix, original)| {
            syntax::IMAGE_PREFIX.check(prefix, prefix)?;
            syntax::IMAGE_PREFIX.check(prefix, original)
        })
    }
}

impl<'de> Deserialize<'de> for RegistryMirrors {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut mirrors = Vec::<(String, String)>::new();
        for (prefix, original) in Map::<Option<String>>::deserialize(deserializer)?.0 {
            let place = mirrors.partition_point(|(longer, _)| longer.len() >= prefix.len());
            original.into_iter().for_each(|it| mirrors.insert(place, (prefix.to_string(), it)));
        }
        Ok(Self(mirrors))
    }
}
