//! CEL expressions, parsed as they are deserialized.

use cel::IdedExpr;
use cel::parser::Parser;
use picket::quote::printable;
use serde::{Deserialize, Deserializer};

use crate::error::{Result, RuleError};

/// The limit of Kubernetes' own parser.
const LONGEST_EXPRESSION: usize = 100_000;

/// An expression as it is written, and its tree.
#[derive(Debug)]
pub struct Expression {
    pub(super) text: String,
    pub(super) tree: Result<IdedExpr>,
}

/// A variable or a match condition.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    pub(super) name: String,
    pub(super) expression: Expression,
}

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let tree = if text.len() > LONGEST_EXPRESSION {
            Err(RuleError::invalid(format!(
                "an expression is over {LONGEST_EXPRESSION} bytes long"
            )))
        } else {
            Parser::new().enable_optional_syntax(true).parse(&text).map_err(|_| {
                RuleError::invalid(format!(
                    "{} is not valid CEL, or is nested too deeply",
                    quoted(&text)
                ))
            })
        };
        Ok(Self { text, tree })
    }
}

/// An expression as a message shows it: on one line, and cut short.
pub(super) fn quoted(expression: &str) -> String {
    format!("`{}`", printable(&expression.split_whitespace().collect::<Vec<_>>().join(" "), 200))
}
