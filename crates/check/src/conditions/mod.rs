//! A webhook's `matchConditions`, which are CEL.

mod compile;
mod library;

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString};
use cel::common::value::Val;
use cel::{Context, ExecutionError, IdedExpr};
use serde_json::Value;

use crate::server::AdmissionRequest;
use crate::server::stored::{self, Phase};
pub(crate) use compile::compile;

/// What a match condition says.
pub(crate) enum Evaluation {
    Holds(bool),
    /// The condition ends in an error, as it would in the API server.
    Fails(String),
    /// The condition needs something that only a cluster has.
    Unknown(String),
}

pub(crate) struct Condition {
    pub name: String,
    source: String,
    expression: IdedExpr,
    /// Each chain of fields that is read, starting with its variable: `[object, spec, type]`.
    reads: BTreeSet<Vec<String>>,
}

/// What conditions read of one request. Each part is built when a condition first needs it.
pub(crate) struct Bindings<'v> {
    request: &'v AdmissionRequest<'v>,
    phase: Phase,
    object: OnceCell<Value>,
    fields: OnceCell<Value>,
}

impl<'v> Bindings<'v> {
    pub fn new(request: &'v AdmissionRequest<'v>, phase: Phase) -> Self {
        Self { request, phase, object: OnceCell::new(), fields: OnceCell::new() }
    }

    fn get(&self, name: &str) -> Option<&Value> {
        let (is_new, is_old) = self.request.new_and_old(());
        let object =
            |()| self.object.get_or_init(|| stored::complete(self.request.object, self.phase));
        Some(match name {
            "object" => is_new.map_or(&Value::Null, object),
            "oldObject" => is_old.map_or(&Value::Null, object),
            // Only a ValidatingAdmissionPolicy is given the Namespace.
            "namespaceObject" => &Value::Null,
            "request" => self.fields.get_or_init(|| self.request.for_conditions()),
            _ => return None,
        })
    }
}

/// Through serde, positive numbers would become `uint`, where Kubernetes has `int`.
fn to_cel(value: &Value) -> Box<dyn Val + '_> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or_default())),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => Box::new(CelList::from(Vec::from_iter(items.iter().map(to_cel)))),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| (key.as_str().into(), to_cel(value)));
            Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
        }
    }
}

impl Condition {
    pub fn evaluate(&self, bindings: &Bindings<'_>) -> Evaluation {
        let mut context = Context::with_env(library::ENVIRONMENT.clone());
        for chain in &self.reads {
            if let [name] = &chain[..]
                && let Some(value) = bindings.get(name)
            {
                context.add_variable_as_val(name, to_cel(value));
            }
        }
        match context.resolve(&self.expression) {
            Ok(cel::Value::Bool(holds)) => Evaluation::Holds(holds),
            Ok(_) => Evaluation::Fails("it is not true or false".into()),
            Err(error) => self.explain(&error),
        }
    }

    /// A field that this condition reads, and that the API server may fill in unforeseeably.
    pub fn uncertain_field(&self, bindings: &Bindings<'_>) -> Option<String> {
        let is_uncertain = |chain: &&Vec<String>| match chain.split_first() {
            Some((name, keys)) if name != "request" => bindings.get(name).is_some_and(|value| {
                !value.is_null() && stored::is_uncertain(bindings.request.object, value, keys)
            }),
            _ => false,
        };
        self.reads.iter().find(is_uncertain).map(|chain| chain.join("."))
    }

    /// The crate's own messages quote values, which may be a Secret's.
    fn explain(&self, error: &ExecutionError) -> Evaluation {
        use {Evaluation::Unknown, ExecutionError::*};
        let cause = match error {
            NoSuchKey(key) if self.source.contains(&**key) => format!("no such key: {key}"),
            NoSuchKey(_) => "no such key".into(),
            IndexOutOfBounds(_) => "index out of bounds".into(),
            DivisionByZero(_) | RemainderByZero(_) => "division by zero".into(),
            Overflow(..) => "overflow".into(),
            IterationBudgetExceeded { .. } => "cost limit exceeded".into(),
            // An operator's name is made of signs, and all of an operator's overloads are here.
            NoSuchOverload(it) if !it.function().starts_with(char::is_alphabetic) => it.to_string(),
            NoSuchOverload(overload) => return Unknown(overload.to_string()),
            UndeclaredReference(name) => return Unknown(format!("only a cluster has {name}")),
            _ => return Unknown("a function or an operator refused its arguments".into()),
        };
        Evaluation::Fails(cause)
    }
}
