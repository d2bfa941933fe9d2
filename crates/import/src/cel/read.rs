//! Evaluates as much of a CEL tree as is known in advance, and leaves a condition.

use std::collections::HashMap;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue, operators};
use cel::parser::Parser;
use itertools::Itertools;
use picket::Operation::{self, Create, Delete, Update};
use picket::quote::printable;
use serde::Deserialize;

use super::labels::settle;
use super::term::Term::{self, *};
use crate::request::{Attribute, Condition, OLD_LABELS_COUNT, literal};
use crate::{Changes, Result, RuleError, require};

/// The limit of Kubernetes' own parser.
const LONGEST_EXPRESSION: usize = 100_000;
/// Variables and loops can double a formula at each step.
const LARGEST_TERM: usize = 1000;
const MOST_STEPS: usize = 100_000;

/// An expression as a message shows it, and its tree.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Expression {
    quoted: String,
    tree: Result<IdedExpr>,
}

/// A variable or a match condition.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    name: String,
    expression: Expression,
}

impl From<String> for Expression {
    fn from(text: String) -> Self {
        let quoted = format!("`{}`", printable(&text.split_whitespace().join(" "), 200));
        let tree = if text.len() > LONGEST_EXPRESSION {
            Err(format!("an expression is over {LONGEST_EXPRESSION} bytes long"))
        } else {
            let tree = Parser::new().enable_optional_syntax(true).parse(&text);
            tree.map_err(|_| format!("{quoted} is not valid CEL, or is nested too deeply"))
        };
        Self { quoted, tree: tree.map_err(RuleError::invalid) }
    }
}

/// Reads the expressions of one policy, for one operation.
pub struct Reader<'p> {
    operation: Operation,
    /// An unused variable need not be understood.
    variables: HashMap<&'p str, Result<Term>>,
    /// The variables of the loops around the present place, with the innermost last.
    locals: Vec<(&'p str, Term)>,
    /// The expression that is being read, and the steps that it has taken.
    quoted: &'p str,
    steps: usize,
    /// Whether an expression so far went by `request.name`, which a collection delete lacks.
    pub reads_request_name: bool,
    reads_old_object: bool,
}

impl<'p> Reader<'p> {
    pub fn new(operation: Operation, written: &'p [Named]) -> Self {
        let mut reader = Self {
            operation,
            variables: HashMap::new(),
            locals: Vec::new(),
            quoted: "",
            steps: 0,
            reads_request_name: false,
            reads_old_object: false,
        };
        for variable in written {
            let value = reader.read(&variable.expression, Some);
            reader.variables.insert(&variable.name, value);
        }
        reader
    }

    pub fn condition(&mut self, expression: &'p Expression) -> Result<Condition> {
        self.read(expression, |term| term.truth().filter(|it| !it.reads_object_labels()))
    }

    pub fn all(&mut self, conditions: &'p [Named]) -> Result<Condition> {
        Condition::try_all(conditions.iter().map(|named| self.condition(&named.expression)))
    }

    /// When all of a PolicyException's match conditions hold. These may test labels too.
    pub fn exception(mut self, all: &'p [Named], changes: &mut Changes) -> Result<Condition> {
        let each = all.iter().map(|named| self.read(&named.expression, Term::truth));
        let condition = settle(&Condition::try_all(each)?, changes)?;
        if self.operation == Update && condition.reads_object_labels() {
            require(!self.reads_old_object, "it tests labels, and reads the old object")?;
            changes.stricter(OLD_LABELS_COUNT);
        }
        condition.infallible()
    }

    /// The text of a `messageExpression`, if it needs nothing but the object's name.
    pub fn message(&mut self, expression: &'p Expression) -> Option<String> {
        self.read(expression, |term| term.message_text().map(str::to_owned)).ok()
    }

    fn read<T>(&mut self, expression: &'p Expression, take: fn(Term) -> Option<T>) -> Result<T> {
        (self.quoted, self.steps, self.locals) = (&expression.quoted, 0, Vec::new());
        let term = self.term(expression.tree.as_ref().map_err(RuleError::clone)?)?;
        self.understood(take(term))
    }

    fn understood<T>(&self, value: Option<T>) -> Result<T> {
        const TEST: &str =
            "a test of the name, namespace, kind, user or operation against fixed text";
        value.ok_or_else(|| format!("{} is more than {TEST}", self.quoted).into())
    }

    fn term(&mut self, tree: &'p IdedExpr) -> Result<Term> {
        let term = match &tree.expr {
            Expr::Literal(LiteralValue::String(text)) => Some(Text(text.inner().into())),
            Expr::Literal(LiteralValue::Boolean(it)) => Some(Truth(Condition::constant(**it))),
            Expr::Literal(LiteralValue::Null) => Some(Null),
            Expr::Ident(name) => self.identifier(name)?,
            Expr::List(list) if list.optional_indices.is_empty() => {
                let items: Vec<_> = list.elements.iter().map(|it| self.term(it)).try_collect()?;
                let text = |item| if let Text(text) = item { Some(text) } else { None };
                items.into_iter().map(text).collect::<Option<_>>().map(List)
            }
            Expr::Select(select) => match &select.operand.expr {
                Expr::Ident(root) if root == "variables" && !select.test => {
                    self.variables.get(select.field.as_str()).cloned().transpose()?
                }
                _ => {
                    let operand = self.term(&select.operand)?;
                    let term = self.select(&operand, &select.field, false);
                    if select.test { term.and_then(|it| it.presence()).map(Truth) } else { term }
                }
            },
            Expr::Call(call) => self.call(call)?,
            Expr::Comprehension(comprehension) => self.unroll(comprehension)?.map(Truth),
            _ => None,
        };
        let term = self.understood(term)?;
        self.steps += 1;
        let is_small = term.size() <= LARGEST_TERM && self.steps <= MOST_STEPS;
        require(is_small, "an expression is too large once it is spelled out").map(|()| term)
    }

    fn identifier(&mut self, name: &str) -> Result<Option<Term>> {
        require(
            name != "namespaceObject",
            "it reads namespaceObject, which is not understood; request.namespace and a \
             namespaceSelector are",
        )?;
        self.reads_old_object |= name == "oldObject";
        let local = self.locals.iter().rfind(|(own, _)| *own == name);
        Ok(local.map(|(_, term)| term.clone()).or(match (name, self.operation) {
            ("object", Delete) | ("oldObject", Create) => Some(Null),
            ("object" | "oldObject", _) => Some(Part("object")),
            ("request", _) => Some(Part("request")),
            _ => None,
        }))
    }

    fn select(&mut self, term: &Term, field: &str, is_optional: bool) -> Option<Term> {
        self.reads_request_name |= *term == Part("request") && field == "name";
        term.select(field, is_optional, self.operation)
    }

    fn call(&mut self, call: &'p CallExpr) -> Result<Option<Term>> {
        use operators::*;
        let operands = call.target.as_deref().into_iter().chain(&call.args);
        let terms: Vec<_> = operands.map(|tree| self.term(tree)).try_collect()?;
        let error = terms.iter().find(|term| matches!(term, Truth(Condition::Error(_))));
        Ok(match (call.func_name.as_str(), terms.as_slice()) {
            (LOGICAL_AND, [Truth(a), Truth(b)]) => Some(Truth(a.and(b))),
            (LOGICAL_OR, [Truth(a), Truth(b)]) => Some(Truth(a.or(b))),
            (CONDITIONAL, [Truth(when), then, _]) if *when == Condition::TRUE => Some(then.clone()),
            (CONDITIONAL, [Truth(when), _, other]) if !when.can_hold() => Some(other.clone()),
            (CONDITIONAL, [Truth(when), Truth(a), Truth(b)]) => Some(Truth(when.choose(a, b))),
            // Only the operators above can get past an error.
            _ if error.is_some() => error.cloned(),
            (LOGICAL_NOT, [Truth(inner)]) => Some(Truth(!inner.clone())),
            (EQUALS, [left, right]) => left.equals(right)?.map(Truth),
            (NOT_EQUALS, [left, right]) => left.equals(right)?.map(|same| Truth(!same)),
            (IN, [term, List(texts)]) => term.is_among(texts)?.map(Truth),
            (IN, [group @ Text(_), Part("groups")]) => {
                Field(Attribute::UserGroup).equals(group)?.map(Truth)
            }
            (IN, [Text(key), labels @ Part("labels")]) => {
                self.select(labels, key, false).and_then(|label| label.presence()).map(Truth)
            }
            (INDEX, [term, Text(key)]) => self.select(term, key, false),
            (OPT_SELECT | OPT_INDEX, [term, Text(key)]) => self.select(term, key, true),
            ("orValue", [Optional(term), Text(default)]) => term.or_value(default),
            ("hasValue", [Optional(term)]) => term.presence().map(Truth),
            (method @ ("startsWith" | "endsWith" | "contains"), [Field(field), Text(part)]) => {
                let before = if method == "startsWith" { "" } else { "*" };
                let after = if method == "endsWith" { "" } else { "*" };
                let glob = format!("{before}{}{after}", literal(part)?);
                Some(Truth(Condition::matches(*field, [glob])))
            }
            ("parseServiceAccount", [Field(Attribute::User)]) => Some(Part("serviceAccount")),
            ("string", [term]) => term.message_text().map(|_| term.clone()),
            (ADD, [Text(left), Text(right)]) => Some(Text(format!("{left}{right}"))),
            (ADD, [left, right]) => {
                let parts = left.message_text().zip(right.message_text());
                parts.map(|(left, right)| Template(format!("{left}{right}")))
            }
            _ => None,
        })
    }

    /// `exists` and `all`, over the user's groups or a list that is written out.
    fn unroll(&mut self, loop_: &'p ComprehensionExpr) -> Result<Option<Condition>> {
        let range = self.term(&loop_.iter_range)?;
        let Truth(start) = self.term(&loop_.accu_init)? else { return Ok(None) };
        let is_all = start == Condition::TRUE;
        // The start is neutral, so a step from it gives just that item's condition.
        let mut step = |item: Term| {
            self.locals.extend([(&*loop_.accu_var, Truth(start.clone())), (&loop_.iter_var, item)]);
            let part = self.term(&loop_.loop_step)?.truth();
            self.locals.truncate(self.locals.len() - 2);
            self.understood(part)
        };
        Ok(match range {
            List(items) => {
                let parts: Vec<_> = items.into_iter().map(Text).map(step).try_collect()?;
                Some(if is_all { Condition::all(parts) } else { Condition::any(parts) })
            }
            // A condition can say that some group is listed, or that none is.
            Part("groups") => Some(step(Field(Attribute::UserGroup))?).filter(|part| {
                part.clauses().len() == 1 && part.clause_on(Attribute::UserGroup, !is_all).is_some()
            }),
            _ => None,
        })
    }
}
