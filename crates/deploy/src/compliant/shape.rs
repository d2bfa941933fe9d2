//! Describes the values that a field may have, and writes the CEL that tests for them.

use serde_json::Value;

use crate::cel;

/// A set of values. The CEL for it cannot fail on an object that the API server has decoded, and its
/// cost has a bound that does not depend on the object.
#[derive(Clone)]
pub(super) enum Shape {
    /// Any value.
    Anything,
    /// The values for which this CEL holds, with [`IT`] in the value's place.
    Where(String),
    /// A list of at most this many items, each of this shape.
    List(usize, Box<Shape>),
    /// An object with no other fields than these. The fields are tried in order.
    Object(Vec<(Vec<&'static str>, Shape)>),
    /// An object that lacks this field, or in which it has this shape.
    IfSet(&'static str, Box<Shape>),
    /// The values that have all of these shapes. There is at least one shape.
    All(Vec<Shape>),
    /// The values that have any of these shapes. There is at least one shape.
    Any(Vec<Shape>),
}

/// Stands for the value in [`Shape::Where`].
pub(super) const IT: &str = "$";

impl Shape {
    /// Exactly this value.
    pub fn exactly(value: impl Into<Value>) -> Self {
        Self::Where(format!("{IT} == {}", value.into()))
    }

    /// Any of these strings.
    pub fn one_of<'t>(texts: impl IntoIterator<Item = &'t str>) -> Self {
        Self::Where(format!("{IT} in {}", cel::list(texts)))
    }

    /// A list of at most `longest` items of this shape.
    pub fn list(self, longest: usize) -> Self {
        Self::List(longest, Box::new(self))
    }

    /// An object in which `field`, if it is there, has this shape.
    pub fn if_set(self, field: &'static str) -> Self {
        Self::IfSet(field, Box::new(self))
    }

    /// An object. Each entry has the names of some fields, joined by spaces, and their shape.
    pub fn object(entries: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        let split = |(names, shape): (&'static str, _)| (names.split_whitespace().collect(), shape);
        Self::Object(entries.into_iter().map(split).collect())
    }

    /// The CEL that tests `value`. It can be an operand of `&&`. `depth` counts the loops around it,
    /// so that each has a variable of its own.
    pub fn test(&self, value: &str, depth: usize) -> String {
        match self {
            Self::Anything => "true".into(),
            Self::Where(test) => test.replace(IT, value),
            Self::List(longest, item) => {
                let name = format!("item{depth}");
                let test = item.test(&name, depth + 1);
                format!("size({value}) <= {longest} && {value}.all({name}, {test})")
            }
            Self::Object(entries) => {
                let key = format!("key{depth}");
                format!("{value}.all({key}, {})", field_test(entries, value, &key, depth + 1))
            }
            Self::All(shapes) => {
                Vec::from_iter(shapes.iter().map(|shape| shape.test(value, depth))).join(" && ")
            }
            Self::Any(shapes) => cel::any(shapes.iter().map(|shape| shape.test(value, depth))),
            Self::IfSet(field, shape) => {
                let value = format!("{value}.{field}");
                format!("(!has({value}) || {})", shape.test(&value, depth))
            }
        }
    }
}

/// Whether the field `key` of `object` is one of the entries, and has that entry's shape. Looping
/// over the fields that are there makes the many absent ones free.
fn field_test(entries: &[(Vec<&str>, Shape)], object: &str, key: &str, depth: usize) -> String {
    let listed = |names: &[&str]| match names {
        [name] => format!("{key} == {}", cel::literal(name)),
        _ => format!("{key} in {}", cel::list(names)),
    };
    let (free, bound): (Vec<_>, Vec<_>) =
        entries.iter().partition(|(_, shape)| matches!(shape, Shape::Anything));
    let free: Vec<&str> = free.iter().flat_map(|(names, _)| names).copied().collect();
    let branches = bound.iter().map(|(names, shape)| {
        let value = match names[..] {
            [name] => format!("{object}.{name}"),
            _ => format!("{object}[{key}]"),
        };
        format!("{} ? {} : ", listed(names), shape.test(&value, depth))
    });
    match (&free[..], branches.collect::<String>()) {
        ([], branches) => format!("{branches}false"),
        (_, branches) if branches.is_empty() => listed(&free),
        (_, branches) => format!("{} || ({branches}false)", listed(&free)),
    }
}
