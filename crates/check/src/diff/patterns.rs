//! Patterns, and whether one is proven to match all that another does.

use std::fmt;

use itertools::Itertools;
use picket::{Pattern, is_glob};
use serde::{Serialize, Serializer};

/// Whether `outer` is proven to match everything that `inner` does.
pub(super) fn contains(outer: &str, inner: &str) -> bool {
    // Read as text, the wildcards of `inner` are matched by those of `outer`. But `?` is no `*`.
    let is_comparable = || is_glob(outer) && !(outer.contains('?') && inner.contains('*'));
    outer == inner || outer == "*" || is_comparable() && Pattern::from(outer).matches(inner)
}

/// A pattern whose parts are matched one by one, as those of an image are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct SplitPattern {
    text: String,
    parts: Vec<String>,
}

impl SplitPattern {
    fn pairs<'s, 'o>(&'s self, other: &'o Self) -> impl Iterator<Item = (&'s str, &'o str)> {
        self.parts.iter().zip(&other.parts).map(|(own, other)| (&**own, &**other))
    }
}

/// Whatever matches all of some patterns. An entry and its set can each give one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct AllOf(Vec<SplitPattern>);

impl AllOf {
    pub const ANY: Self = Self(Vec::new());

    pub fn new(text: impl Into<String>, parts: &[&str]) -> Self {
        let parts = parts.iter().map(|&it| it.into()).collect();
        Self(vec![SplitPattern { text: text.into(), parts }])
    }

    pub fn glob(pattern: impl AsRef<str>) -> Self {
        let pattern = pattern.as_ref();
        let is_any = pattern.bytes().all(|it| it == b'*');
        if is_any { Self::ANY } else { Self::new(pattern, &[pattern]) }
    }

    /// Each pattern up to its first wildcard. Each starts a prefix of whatever this contains.
    pub fn prefixes(&self) -> impl Iterator<Item = String> {
        let texts = self.0.iter().map(|pattern| pattern.parts.join(" "));
        texts.update(|text| text.truncate(text.find(['*', '?']).unwrap_or(text.len())))
    }

    pub fn contains(&self, inner: &Self) -> bool {
        let holds = |own: &SplitPattern, it| own.pairs(it).all(|(own, it)| contains(own, it));
        self.0.iter().all(|own| inner.0.iter().any(|it| holds(own, it)))
    }

    /// False only if nothing can match both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |(one, two): (&str, &str)| {
            is_glob(one) && is_glob(two) || contains(one, two) || contains(two, one)
        };
        self.0.iter().all(|own| other.0.iter().all(|it| own.pairs(it).all(meet)))
    }

    /// What matches an alternative of each list. With `has_aliases`, one thing has several names,
    /// and can match two alternatives that do not overlap.
    pub fn common(lists: impl Iterator<Item = Vec<Self>>, has_aliases: bool) -> Vec<Self> {
        let both = |inner: &Self, outers: &[Self]| {
            if outers.iter().any(|outer| outer.contains(inner)) {
                return vec![inner.clone()];
            }
            let joined = |it: &Self| {
                if inner.contains(it) { it.clone() } else { Self([&*it.0, &inner.0].concat()) }
            };
            outers.iter().filter(|it| has_aliases || it.overlaps(inner)).map(joined).collect()
        };
        let common = lists.reduce(|all, list| all.iter().flat_map(|it| both(it, &list)).collect());
        common.unwrap_or_else(|| vec![Self::ANY])
    }
}

impl fmt::Display for AllOf {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts = self.0.iter().map(|pattern| &*pattern.text).pad_using(1, |_| "*");
        texts.format(" and also ").fmt(formatter)
    }
}

impl Serialize for AllOf {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
