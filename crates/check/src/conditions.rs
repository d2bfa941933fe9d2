//! A webhook's `matchConditions`, which are CEL.

use std::cell::OnceCell;
use std::sync::Arc;

use cel::{Context, Env, ExecutionError, Program, RuntimeOptions, extensions};
use picket_deploy::{LONGEST_MATCH_CONDITION, MatchCondition};

use crate::server::request::AdmissionRequest;

/// Stands in for the API server's cost limit.
const MOST_ITERATIONS: u64 = 1_000_000;

/// What a match condition says.
pub(crate) enum Answer {
    Holds(bool),
    /// The condition ends in an error, as it would in the API server.
    Fails(String),
    Unknown(String),
}

/// Compiles conditions, with the extensions that Kubernetes enables and the `cel` crate has.
#[derive(Default)]
pub(crate) struct Compiler(OnceCell<Arc<Env>>);

pub(crate) struct Condition {
    source: String,
    program: Program,
    env: Arc<Env>,
}

impl Compiler {
    pub fn compile(&self, condition: &MatchCondition) -> Result<Condition, String> {
        let source = condition.expression.clone();
        if source.len() > LONGEST_MATCH_CONDITION {
            return Err(format!("is longer than {LONGEST_MATCH_CONDITION} bytes"));
        }
        let env = self.0.get_or_init(environment).clone();
        let program = env.compile(&source).map_err(|failure| {
            let cause = failure.errors.first().map_or("", |error| &error.msg);
            if cause.contains("Recursion limit") {
                return "is nested too deeply".into();
            }
            format!("is not valid CEL: {cause}")
        })?;
        Ok(Condition { source, program, env })
    }
}

fn environment() -> Arc<Env> {
    let mut env = Env::stdlib();
    for extension in [
        extensions::lists,
        extensions::network,
        extensions::sets,
        extensions::strings,
        extensions::two_var_comprehensions,
    ] {
        env.add_extension(extension).expect("the crate's own extensions fit together");
    }
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    Arc::new(env)
}

/// Evaluates the conditions in turn, as far as the caller reads.
pub(crate) fn answers<'c>(
    conditions: &'c [Condition],
    request: &'c AdmissionRequest<'_>,
) -> impl Iterator<Item = Answer> {
    let mut context = None;
    conditions.iter().map(move |condition| {
        let context = context.get_or_insert_with(|| variables(conditions, request));
        match condition.program.execute(context) {
            Ok(cel::Value::Bool(holds)) => Answer::Holds(holds),
            Ok(_) => Answer::Fails("it is not true or false".into()),
            Err(error) => condition.explain(&error),
        }
    })
}

fn variables(
    conditions: &[Condition],
    request: &AdmissionRequest<'_>,
) -> Context<'static, 'static> {
    let mut context = Context::with_env(conditions[0].env.clone());
    let (object, old_object) = request.new_and_old(request.object.value());
    let fields = request.for_conditions();
    for (name, value) in [("object", object), ("oldObject", old_object), ("request", Some(&fields))]
    {
        if conditions.iter().any(|condition| condition.source.contains(name)) {
            context.add_variable_from_value(name, value.map_or(cel::Value::Null, to_cel));
        }
    }
    context
}

/// Through serde, positive numbers would become `uint`, where Kubernetes has `int`.
fn to_cel(value: &serde_json::Value) -> cel::Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => cel::Value::Null,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Json::Object(map) => {
            let entries = map.iter().map(|(key, value)| (key.clone(), to_cel(value)));
            entries.collect::<std::collections::HashMap<_, _>>().into()
        }
    }
}

impl Condition {
    /// The crate's own messages quote values, which may be a Secret's.
    fn explain(&self, error: &ExecutionError) -> Answer {
        match error {
            ExecutionError::NoSuchKey(key) if self.source.contains(&**key) => {
                Answer::Fails(format!("no such key: {key}"))
            }
            ExecutionError::NoSuchKey(_) => Answer::Fails("no such key".into()),
            ExecutionError::IndexOutOfBounds(_) => Answer::Fails("index out of bounds".into()),
            ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
                Answer::Fails("division by zero".into())
            }
            ExecutionError::Overflow(..) => Answer::Fails("overflow".into()),
            ExecutionError::IterationBudgetExceeded { .. } => {
                Answer::Fails("cost limit exceeded".into())
            }
            // An operator's name is made of signs, and all of an operator's overloads are here.
            ExecutionError::NoSuchOverload(overload)
                if !overload.function().starts_with(char::is_alphabetic) =>
            {
                Answer::Fails(overload.to_string())
            }
            ExecutionError::NoSuchOverload(overload) => Answer::Unknown(overload.to_string()),
            ExecutionError::UndeclaredReference(name) => {
                Answer::Unknown(format!("{name} exists only in a cluster"))
            }
            _ => Answer::Unknown("a function or an operator refused its arguments".into()),
        }
    }
}
