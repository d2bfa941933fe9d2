//! Finds, among thousands of entries, the few that can concern a pod. A module reads its settings
//! anew for every request, so this pays only in tools that judge many objects by one policy.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::entry::{Entry, Identity};
use super::image::{ImagePattern, ImageReference};
use crate::pattern::is_wildcard;
use crate::pod_security::pod::Container;
use crate::pod_security::settings::{PodSecurity, Position};
use crate::sorted::distinct;
use crate::{Pattern, is_glob};

/// A key that no more entries share finds all of them, so that near misses are found too.
const FEW: usize = 64;
/// Each length that a [`Key::Run`] has costs a pass over every image.
const LONGEST_RUN: usize = 32;

/// Where a pod must have some text for an entry to match it.
#[derive(Clone, Copy, Hash)]
enum Key {
    /// Every pod has it.
    Any,
    Namespace,
    Container,
    Image,
    /// Anywhere in an image's full name, for a pattern with wildcards.
    Run,
}

impl Key {
    /// A collision only adds a candidate, which the matcher then rejects.
    fn of(self, text: impl AsRef<[u8]>) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self, text.as_ref()).hash(&mut hasher);
        hasher.finish()
    }
}

#[derive(Clone, Debug, Default)]
pub(in crate::pod_security) struct Index {
    filed: HashMap<u64, Vec<Position>>,
    run_lengths: BTreeSet<usize>,
}

impl Index {
    /// Files each entry under its rarest list of keys, and under every key that few others have.
    pub fn new(policy: &PodSecurity) -> Self {
        let (mut index, mut crowds) = (Self::default(), HashMap::<u64, usize>::new());
        let choices = Vec::from_iter(policy.positions().map(|it| index.choices(&policy.entry(it))));
        for key in choices.iter().flat_map(|lists| distinct(lists.concat())) {
            *crowds.entry(key).or_default() += 1;
        }
        for (position, lists) in policy.positions().zip(&choices) {
            let crowd = |keys: &&Vec<u64>| keys.iter().map(|key| crowds[key]).sum::<usize>();
            let rarest = lists.iter().min_by_key(crowd).into_iter().flatten();
            let rare = lists.iter().flatten().filter(|key| crowds[key] <= FEW);
            for &key in distinct(rarest.chain(rare)) {
                index.filed.entry(key).or_default().push(position);
            }
        }
        index
    }

    /// In order, all entries that could excuse a finding in these containers or their pods, and some
    /// more of the namespace. With `may_abridge`, each key gives only a few; the flag says if one had more.
    pub fn entries<'e>(
        &self,
        policy: &'e PodSecurity,
        namespace: &str,
        containers: impl Iterator<Item = Container<'e>>,
        may_abridge: bool,
    ) -> (Vec<Entry<'e>>, bool) {
        let mut keys = vec![Key::Any.of(""), Key::Namespace.of(namespace)];
        for Identity { name, images } in
            containers.map(|it| Identity::of(it, &policy.registry_mirrors))
        {
            keys.push(Key::Container.of(name));
            for image in &images {
                let name = full_name(image, Some(image.effective_tag()));
                keys.extend([Key::Image.of(full_name(image, None)), Key::Image.of(&name)]);
                let runs =
                    self.run_lengths.iter().flat_map(|&length| name.as_bytes().windows(length));
                keys.extend(runs.map(|run| Key::Run.of(run)));
            }
        }
        keys.retain(|key| self.filed.contains_key(key));
        let lists = Vec::from_iter(distinct(keys).iter().map(|key| &self.filed[key]));
        let most = if may_abridge { FEW } else { usize::MAX };
        let positions = distinct(lists.iter().flat_map(|list| list.iter().take(most)));
        let entries = positions.into_iter().map(|&position| policy.entry(position));
        let is_abridged = lists.iter().any(|list| list.len() > most);
        (entries.filter(|entry| entry.applies_in(namespace)).collect(), is_abridged)
    }

    /// Lists of keys. A pod that the entry matches has at least one key of every list.
    fn choices(&mut self, entry: &Entry<'_>) -> Vec<Vec<u64>> {
        let literals = |key: Key, patterns: &[Pattern]| -> Option<Vec<u64>> {
            patterns.iter().map(|it| (!is_glob(it.as_str())).then(|| key.of(it.as_str()))).collect()
        };
        let mut choices = vec![vec![Key::Any.of("")]];
        choices.extend(entry.namespaces().filter_map(|list| literals(Key::Namespace, list)));
        choices.extend(entry.containers().filter_map(|list| literals(Key::Container, list)));
        for (list, with_tag) in entry.images().flat_map(|list| [(list, false), (list, true)]) {
            let keys = list.iter().map(|pattern| self.image_keys(pattern, with_tag));
            if let Some(keys) = keys.collect::<Option<Vec<_>>>() {
                choices.extend([0, 1].map(|which| keys.iter().map(|pair| pair[which]).collect()));
            }
        }
        choices.dedup();
        choices
    }

    /// Two keys that every image has which the pattern matches. Of the runs between wildcards, they are
    /// the longest and the last, since patterns that share one of those mostly differ in the other.
    fn image_keys(&mut self, pattern: &ImagePattern, with_tag: bool) -> Option<[u64; 2]> {
        let image = ImageReference::parse(Some(pattern.as_str()).filter(|&text| text != "*")?);
        let name = full_name(&image, image.tag.filter(|tag| with_tag && !is_glob(tag)));
        if !is_glob(&name) {
            return Some([Key::Image.of(name); 2]);
        }
        let runs = name.as_bytes().split(|&byte| is_wildcard(byte)).filter(|run| run.len() > 1);
        Some([runs.clone().max_by_key(|run| run.len())?, runs.clone().next_back()?].map(|run| {
            let end = &run[run.len().saturating_sub(LONGEST_RUN)..];
            self.run_lengths.insert(end.len());
            Key::Run.of(end)
        }))
    }
}

fn full_name(image: &ImageReference<'_>, tag: Option<&str>) -> String {
    [image.registry, "/", &image.repository, ":", tag.unwrap_or_default()].concat()
}
