//! Parses a match condition, and refuses one that the API server would.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::operators::{INDEX, OPT_INDEX, OPT_SELECT};
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue};
use picket_deploy::{LONGEST_MATCH_CONDITION, MatchCondition};

use super::Condition;
use super::library::{self, AS_CONTAINER, ENVIRONMENT, MATCHES};

/// An error is the end of a sentence about the expression.
pub(crate) fn compile(condition: &MatchCondition) -> Result<Condition, String> {
    let MatchCondition { name, expression: source } = condition.clone();
    if source.len() > LONGEST_MATCH_CONDITION {
        return Err(format!("is longer than {LONGEST_MATCH_CONDITION} bytes"));
    }
    let program = ENVIRONMENT.compile(&source).map_err(|failure| {
        let cause = failure.errors.first().map_or("", |error| &error.msg);
        if cause.contains("Recursion limit") {
            return "is nested too deeply".into();
        }
        format!("is not valid CEL: {cause}")
    })?;
    let (mut expression, mut reads) = (program.expression().clone(), BTreeSet::new());
    visit(&mut expression, &mut |part| reads.extend(chain(&part.expr)));
    visit(&mut expression, &mut use_own_functions);

    let references = program.references();
    let function = references.functions().into_iter().filter(|it| !library::has_function(it)).min();
    let variable = references.variables().into_iter().filter(|it| !library::has_variable(it)).min();
    let fields = reads.iter().filter(|chain| chain[0] == "request").filter_map(|it| it.get(1));
    let field = fields.map(String::as_str).find(|it| !library::has_request_field(it));
    let unknown = [("function", function), ("variable", variable), ("field of request", field)];
    if let Some((what, Some(name))) = unknown.iter().find(|(_, name)| name.is_some()) {
        return Err(format!("is not valid CEL: Kubernetes has no {what} called {name}"));
    }
    Ok(Condition { name, source, expression, reads })
}

/// Calls `on_part` for each part of an expression, the inner ones first.
fn visit(expression: &mut IdedExpr, on_part: &mut impl FnMut(&mut IdedExpr)) {
    let parts: Vec<&mut IdedExpr> = match &mut expression.expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(it) => {
            vec![&mut it.iter_range, &mut it.accu_init, &mut it.loop_step, &mut it.result]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let entries = map.entries.iter_mut().flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            });
            entries.collect()
        }
        Expr::Select(select) => vec![&mut select.operand],
        _ => Vec::new(),
    };
    parts.into_iter().for_each(|part| visit(part, on_part));
    on_part(expression);
}

/// The variable and the fields that an expression names, if it does no more than that.
fn chain(expression: &Expr) -> Option<Vec<String>> {
    let (operand, field) = match expression {
        Expr::Ident(name) => return Some(vec![name.clone()]),
        Expr::Select(select) => (&*select.operand, &*select.field),
        Expr::Call(call) if [INDEX, OPT_INDEX, OPT_SELECT].contains(&&*call.func_name) => {
            let Expr::Literal(LiteralValue::String(key)) = &call.args.get(1)?.expr else {
                return None;
            };
            (&call.args[0], key.inner())
        }
        _ => return None,
    };
    let mut chain = chain(&operand.expr)?;
    chain.push(field.to_owned());
    Some(chain)
}

fn use_own_functions(expression: &mut IdedExpr) {
    let operand = match &mut expression.expr {
        Expr::Select(select) if select.test => &mut *select.operand,
        Expr::Call(call) if [OPT_INDEX, OPT_SELECT].contains(&&*call.func_name) => {
            &mut call.args[0]
        }
        Expr::Call(call) if call.func_name == "matches" => {
            call.func_name = MATCHES.into();
            call.args.splice(..0, call.target.take().map(|text| *text));
            return;
        }
        _ => return,
    };
    let args = vec![std::mem::take(operand)];
    operand.expr = Expr::Call(CallExpr { func_name: AS_CONTAINER.into(), target: None, args });
}
