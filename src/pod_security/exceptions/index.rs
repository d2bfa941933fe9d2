//! Finds, among thousands of entries, the few that can concern a pod. A module reads its settings
//! anew for every request, so this pays only in tools that judge many objects by one policy.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::entry::{Entry, Identity};
use super::image::{ImagePattern, ImageReference};
use super::set::ExceptionSet;
use crate::pattern::is_wildcard;
use crate::pod_security::settings::PodSecurity;
use crate::pod_security::templates::Template;
use crate::{Pattern, is_glob};

/// A key that no more entries share finds all of them, so that near misses are found too.
const FEW: usize = 64;
/// Each length that a [`Key::Run`] has costs a pass over every image.
const LONGEST_RUN: usize = 32;

/// A word that a pod must have for an entry to match it. Keys are hashed: a collision only adds a
/// candidate, which the matcher then rejects.
#[derive(Hash)]
enum Key<'k> {
    /// Every pod has it.
    Any,
    Namespace(&'k str),
    Container(&'k str),
    Image {
        registry: &'k str,
        repository: &'k str,
        tag: Option<&'k str>,
    },
    /// Bytes that stand anywhere in an image's full name, for a pattern with wildcards.
    Run(&'k [u8]),
}

impl Key<'_> {
    fn hashed(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

/// Where an entry is: the position of its set, and its own. The list counts as the last set.
type Position = (usize, usize);

#[derive(Clone, Debug)]
pub(in crate::pod_security) struct Index {
    /// Hashed keys, each with the position of an entry, sorted.
    filed: Vec<(u64, Position)>,
    run_lengths: BTreeSet<usize>,
}

impl Index {
    pub fn new(policy: &PodSecurity) -> Self {
        let (sets, list) = (policy.exception_sets(), policy.exceptions());
        let entries = (0..=sets.len()).flat_map(|position| {
            let set = sets.get(position);
            let entries = Entry::all_of(
                set,
                set.map_or(list, ExceptionSet::exceptions),
                &policy.registry_mirrors,
            );
            entries.map(move |entry| (position, entry))
        });
        let mut run_lengths = BTreeSet::new();
        let choices: Vec<_> = entries
            .map(|(set, entry)| ((set, entry.index), choices(&entry, &mut run_lengths)))
            .collect();
        let keys = choices
            .iter()
            .flat_map(|(position, lists)| lists.iter().flatten().map(move |&key| (key, *position)));
        let all = Self::of(keys.collect());
        let mut filed = Vec::new();
        for (position, lists) in &choices {
            let crowd =
                |keys: &&Vec<u64>| keys.iter().map(|&key| all.with(key).len()).sum::<usize>();
            let rarest = lists.iter().min_by_key(crowd).into_iter().flatten();
            let rare = lists.iter().flatten().filter(|&&key| all.with(key).len() <= FEW);
            filed.extend(rarest.chain(rare).map(|&key| (key, *position)));
        }
        Self { run_lengths, ..Self::of(filed) }
    }

    fn of(mut filed: Vec<(u64, Position)>) -> Self {
        filed.sort_unstable();
        filed.dedup();
        Self { filed, run_lengths: BTreeSet::new() }
    }

    fn with(&self, key: u64) -> &[(u64, Position)] {
        let start = self.filed.partition_point(|(other, _)| *other < key);
        &self.filed[start..self.filed.partition_point(|(other, _)| *other <= key)]
    }

    /// In order, all entries that could excuse a finding in these pods, and some more of the namespace.
    pub fn entries<'e>(
        &self,
        policy: &'e PodSecurity,
        namespace: &str,
        templates: &[Template<'_>],
        may_abridge: bool,
    ) -> (Vec<Entry<'e>>, bool) {
        let (sets, list, mirrors) =
            (policy.exception_sets(), policy.exceptions(), &policy.registry_mirrors);
        let mut keys = vec![Key::Any.hashed(), Key::Namespace(namespace).hashed()];
        for container in templates.iter().flat_map(|it| it.pod.spec().all_containers()) {
            let Identity { name, images } = Identity::of(container, mirrors);
            keys.push(Key::Container(name).hashed());
            for image in images.iter() {
                let tag = Some(image.effective_tag());
                keys.extend([image_key(image, None), image_key(image, tag)]);
                let name = full_name(image, tag);
                let runs =
                    self.run_lengths.iter().flat_map(|&length| name.as_bytes().windows(length));
                keys.extend(runs.map(|run| Key::Run(run).hashed()));
            }
        }
        keys.sort_unstable();
        keys.dedup();
        let most = if may_abridge { FEW } else { usize::MAX };
        let is_cut = keys.iter().any(|&key| self.with(key).len() > most);
        let mut positions: Vec<_> =
            keys.iter().flat_map(|&key| self.with(key).iter().take(most)).map(|it| it.1).collect();
        positions.sort_unstable();
        positions.dedup();
        let entries = positions.into_iter().map(|(set, index)| {
            let set = sets.get(set);
            Entry {
                set,
                index,
                exception: &set.map_or(list, ExceptionSet::exceptions)[index],
                mirrors,
            }
        });
        (entries.filter(|entry| entry.applies_in(namespace)).collect(), is_cut)
    }
}

fn image_key(image: &ImageReference<'_>, tag: Option<&str>) -> u64 {
    Key::Image { registry: image.registry, repository: &image.repository, tag }.hashed()
}

fn full_name(image: &ImageReference<'_>, tag: Option<&str>) -> String {
    [image.registry, "/", &image.repository, ":", tag.unwrap_or_default()].concat()
}

/// Two keys that every image has which the pattern matches. Of the runs between wildcards, they are
/// the longest and the last, since patterns that share one of those mostly differ in the other.
fn pattern_keys(
    pattern: &ImagePattern,
    with_tag: bool,
    run_lengths: &mut BTreeSet<usize>,
) -> Option<[u64; 2]> {
    let image = ImageReference::parse(Some(pattern.as_str()).filter(|&text| text != "*")?);
    let tag = image.tag.filter(|tag| with_tag && !is_glob(tag));
    let name = full_name(&image, tag);
    if !is_glob(&name) {
        return Some([image_key(&image, tag); 2]);
    }
    let runs = name.as_bytes().split(|&byte| is_wildcard(byte)).filter(|run| run.len() > 1);
    Some([runs.clone().max_by_key(|run| run.len())?, runs.clone().next_back()?].map(|run| {
        let end = &run[run.len().saturating_sub(LONGEST_RUN)..];
        run_lengths.insert(end.len());
        Key::Run(end).hashed()
    }))
}

/// Lists of keys. A pod that the entry matches has at least one key of every list.
fn choices(entry: &Entry<'_>, run_lengths: &mut BTreeSet<usize>) -> Vec<Vec<u64>> {
    let literals = |patterns: &[Pattern], key: fn(&str) -> Key<'_>| -> Option<Vec<u64>> {
        patterns
            .iter()
            .map(|it| (!is_glob(it.as_str())).then(|| key(it.as_str()).hashed()))
            .collect()
    };
    let mut choices = vec![vec![Key::Any.hashed()]];
    choices.extend(entry.namespaces().filter_map(|list| literals(list, |it| Key::Namespace(it))));
    choices.extend(entry.containers().filter_map(|list| literals(list, |it| Key::Container(it))));
    for (list, with_tag) in entry.images().flat_map(|list| [(list, false), (list, true)]) {
        let keys = list.iter().map(|pattern| pattern_keys(pattern, with_tag, run_lengths));
        if let Some(keys) = keys.collect::<Option<Vec<_>>>() {
            choices.extend([0, 1].map(|which| keys.iter().map(|pair| pair[which]).collect()));
        }
    }
    choices.dedup();
    choices
}
