//! What a source says about a request, as a formula that is kept in its simplest form.
//!
//! Every source is read into one of these for each kind and operation. Modules, selectors and
//! match conditions are chosen from the formula, so spelling and order never matter.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::Not;

use indexmap::IndexSet;
use itertools::Itertools;
use picket::Requirement;

use super::patterns::{Patterns, is_placeholder, literal};
use crate::{Result, RuleError};

/// A string that a request holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Attribute {
    ApiGroup,
    ApiVersion,
    Resource,
    Kind,
    Name,
    Namespace,
    User,
    /// Any one of the user's groups.
    UserGroup,
    RuntimeClass,
}

/// A question about a request. A label is always asked about with `In` or `Exists`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Matches(Attribute, Patterns),
    ObjectLabel(Requirement),
    NamespaceLabel(Requirement),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    /// A test, and the answer that is wanted.
    Is(Test, bool),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    /// The source's engine fails here, for this reason.
    Error(&'static str),
    /// A test against this text, which has yet to be filled in. Its answer is unknown.
    Placeholder(String),
}

impl Condition {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    pub fn constant(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }

    pub fn matches(attribute: Attribute, patterns: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let patterns = Patterns::from_iter(patterns);
        let placeholder = patterns.iter().find(|it| is_placeholder(it)).map(String::from);
        placeholder.map_or_else(|| Self::listed(attribute, patterns), Self::Placeholder)
    }

    fn listed(attribute: Attribute, patterns: Patterns) -> Self {
        if patterns.is_empty() || patterns.match_everything() {
            return Self::constant(!patterns.is_empty());
        }
        Self::Is(Test::Matches(attribute, patterns), true)
    }

    /// When an attribute is one of `texts`, in which the source knows no wildcards.
    pub fn is_literally(attribute: Attribute, texts: &[String]) -> Result<Self> {
        texts.iter().map(|text| literal(text)).process_results(|it| Self::matches(attribute, it))
    }

    /// When a request is in one of these namespaces.
    pub fn within(namespaces: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self::matches(Attribute::Namespace, namespaces)
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut by_attribute: BTreeMap<Attribute, (Vec<Patterns>, Patterns)> = BTreeMap::new();
        let mut others = IndexSet::new();
        let clauses = parts.into_iter().flat_map(|part| match part {
            Self::All(clauses) => clauses,
            single => vec![single],
        });
        for clause in clauses {
            match clause {
                Self::Is(Test::Matches(attribute, patterns), wanted) => {
                    let (required, excluded) = by_attribute.entry(attribute).or_default();
                    if wanted { required.push(patterns) } else { excluded.extend(patterns) }
                }
                other => drop(others.insert(other)),
            }
        }
        let merged = by_attribute.into_iter().flat_map(|(attribute, (required, excluded))| {
            on_one_attribute(attribute, required, excluded)
        });
        let is_contradicted =
            others.iter().any(|it| matches!(it, Self::Is(..)) && others.contains(&!it.clone()));
        let mut clauses = merged.filter(|it| *it != Self::TRUE).chain(others).collect_vec();
        if is_contradicted || clauses.contains(&Self::FALSE) {
            return Self::FALSE;
        }
        if clauses.len() == 1 { clauses.remove(0) } else { Self::All(clauses) }
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        !Self::all(parts.into_iter().map(Self::not))
    }

    pub fn try_all(parts: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        parts.process_results(|parts| Self::all(parts))
    }

    pub fn try_any(parts: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        parts.process_results(|parts| Self::any(parts))
    }

    pub fn and(&self, other: impl Borrow<Self>) -> Self {
        Self::all([self.clone(), other.borrow().clone()])
    }

    pub fn and_not(&self, other: impl Borrow<Self>) -> Self {
        Self::all([self.clone(), !other.borrow().clone()])
    }

    pub fn or(&self, other: impl Borrow<Self>) -> Self {
        Self::any([self.clone(), other.borrow().clone()])
    }

    /// `self ? then : otherwise`.
    pub fn choose(&self, then: &Self, otherwise: &Self) -> Self {
        match self {
            Self::Error(_) => self.clone(),
            _ if then == otherwise => then.clone(),
            _ => self.and(then).or((!self.clone()).and(otherwise)),
        }
    }

    /// Whether some request may meet the condition.
    pub fn can_hold(&self) -> bool {
        *self != Self::FALSE
    }

    /// The parts that must all hold.
    pub fn clauses(&self) -> &[Self] {
        match self {
            Self::All(clauses) => clauses,
            single => std::slice::from_ref(single),
        }
    }

    pub fn without_clause(&self, clause: &Self) -> Self {
        Self::all(self.clauses().iter().filter(|it| *it != clause).cloned())
    }

    /// The patterns of a clause that `attribute` must match, or must not.
    pub fn clause_on(&self, attribute: Attribute, wanted: bool) -> Option<&Patterns> {
        self.clauses().iter().find_map(|clause| match clause {
            Self::Is(Test::Matches(own, patterns), answer) if *own == attribute => {
                (*answer == wanted).then_some(patterns)
            }
            _ => None,
        })
    }

    /// Every test and error, at any depth.
    pub fn leaves(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        match self {
            Self::All(parts) | Self::Any(parts) => Box::new(parts.iter().flat_map(Self::leaves)),
            leaf => Box::new(std::iter::once(leaf)),
        }
    }

    /// Every test at any depth, with the answer that is wanted.
    pub fn tests(&self) -> impl Iterator<Item = (&Test, bool)> {
        self.leaves().filter_map(|leaf| match leaf {
            Self::Is(test, wanted) => Some((test, *wanted)),
            _ => None,
        })
    }

    pub fn reads(&self, attribute: Attribute) -> bool {
        self.tests().any(|(test, _)| matches!(test, Test::Matches(own, _) if *own == attribute))
    }

    pub fn reads_object_labels(&self) -> bool {
        self.tests().any(|(test, _)| matches!(test, Test::ObjectLabel(_)))
    }

    /// What remains once the tests that `is_known` picks are taken to give `answer`.
    pub fn assuming(&self, is_known: impl Fn(&Test) -> bool, answer: bool) -> Self {
        self.replacing(&|leaf| match leaf {
            Self::Is(test, wanted) if is_known(test) => Some(*wanted == answer),
            _ => None,
        })
    }

    /// The same condition with constants for leaves, wherever `replace` gives one.
    pub fn replacing(&self, replace: &impl Fn(&Self) -> Option<bool>) -> Self {
        match self {
            Self::All(parts) => Self::all(parts.iter().map(|part| part.replacing(replace))),
            Self::Any(parts) => Self::any(parts.iter().map(|part| part.replacing(replace))),
            leaf => replace(leaf).map_or_else(|| leaf.clone(), Self::constant),
        }
    }

    /// Refuses a condition that some request makes fail, since the verdict is then an accident, and
    /// one that rests on a placeholder.
    pub fn infallible(self) -> Result<Self> {
        self.leaves().try_for_each(|leaf| match leaf {
            Self::Error(reason) => Err(RuleError::invalid(*reason)),
            Self::Placeholder(text) => Err(RuleError::placeholder(text)),
            _ => Ok(()),
        })?;
        Ok(self)
    }
}

/// The fewest clauses for an attribute that matches each `required` list, and nothing `excluded`.
fn on_one_attribute(
    attribute: Attribute,
    mut required: Vec<Patterns>,
    excluded: Patterns,
) -> Vec<Condition> {
    let matches = |patterns| Condition::listed(attribute, patterns);
    // A user has many groups, so one list of them says nothing about another.
    let literal = required.iter().position(Patterns::are_literal);
    if let Some(index) = literal.filter(|_| attribute != Attribute::UserGroup) {
        let names = required.swap_remove(index).filter(|name| !excluded.matches(name));
        return vec![matches(names.filter(|name| required.iter().all(|it| it.matches(name))))];
    }
    let remaining = required.iter().map(|patterns| matches(patterns.without(&excluded)));
    remaining.dedup().chain([!matches(excluded.clone())]).collect()
}

impl Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        let each = |parts: Vec<Self>| parts.into_iter().map(Self::not).collect();
        match self {
            Self::Is(test, wanted) => Self::Is(test, !wanted),
            Self::All(parts) => Self::Any(each(parts)),
            Self::Any(parts) => Self::All(each(parts)),
            Self::Error(_) | Self::Placeholder(_) => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 3] = ["a", "ab", "b"];

    /// Evaluates a condition for a name, a namespace and a user's groups.
    fn holds(condition: &Condition, request: (&str, &str, &[&str])) -> bool {
        let (name, namespace, groups) = request;
        match condition {
            Condition::All(parts) => parts.iter().all(|part| holds(part, request)),
            Condition::Any(parts) => parts.iter().any(|part| holds(part, request)),
            Condition::Is(Test::Matches(attribute, patterns), wanted) => {
                let matches = match attribute {
                    Attribute::Name => patterns.matches(name),
                    Attribute::Namespace => patterns.matches(namespace),
                    _ => groups.iter().any(|group| patterns.matches(group)),
                };
                matches == *wanted
            }
            other => panic!("{other:?} was not generated"),
        }
    }

    /// A random condition as it is written, and as the constructors simplify it.
    fn generate(rng: &mut fastrand::Rng, depth: u8) -> (Condition, Condition) {
        if depth == 0 {
            let attribute = [Attribute::Name, Attribute::Namespace, Attribute::UserGroup];
            let patterns = rng.choose_multiple(["a", "ab", "b", "a*", "*b"], 2);
            let test = Test::Matches(attribute[rng.usize(..3)], patterns.iter().collect());
            let leaf = Condition::Is(test, rng.bool());
            return (leaf.clone(), leaf);
        }
        let (written, simple): (Vec<_>, Vec<_>) =
            (0..rng.u8(2..4)).map(|_| generate(rng, depth - 1)).unzip();
        match rng.bool() {
            true => (Condition::All(written), Condition::all(simple)),
            false => (Condition::Any(written), Condition::any(simple)),
        }
    }

    #[test]
    fn simplifying_changes_no_answer() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..600_u16 {
            let (written, simple) = generate(&mut rng, 1 + u8::from(round % 2 == 0));
            for (name, namespace) in NAMES.iter().flat_map(|a| NAMES.map(|b| (*a, b))) {
                for groups in [&[][..], &["a"], &["a", "b"], &["ab"]] {
                    let request = (name, namespace, groups);
                    assert_eq!(holds(&simple, request), holds(&written, request), "{written:?}");
                }
            }
        }
    }

    #[test]
    fn lists_of_names_become_one() {
        let named = |names: &[&str]| Condition::matches(Attribute::Name, names);
        assert_eq!(Condition::any([named(&["a"]), named(&["b"])]), named(&["b", "a"]));
        assert_eq!(named(&["a", "ab", "b"]).and(!named(&["a*"])), named(&["b"]));
        assert_eq!(named(&["a"]).and(named(&["b"])), Condition::FALSE);
    }

    #[test]
    fn an_error_counts_only_where_it_can_be_reached() {
        let error = || Condition::Error("no object");
        assert_eq!(Condition::FALSE.and(error()).infallible(), Ok(Condition::FALSE));
        assert_eq!(Condition::TRUE.and(error()).infallible().unwrap_err().reason, "no object");
    }
}
