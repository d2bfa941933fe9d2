//! The functions and variables that a match condition has in the API server.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::types::{CelBool, CelMap, CelOptional, CelString, DYN_TYPE, Kind, STRING_TYPE};
use cel::common::value::CowVal;
use cel::{Env, ExecutionError, RuntimeOptions, extensions};
use regex::Regex;

/// Stands in for the API server's cost limit.
const MOST_ITERATIONS: u64 = 1_000_000;
const MOST_CACHED_PATTERNS: usize = 256;

/// Gives an empty map for anything that has no fields. The API server finds no field in null or in
/// a scalar, where the `cel` crate would fail, so each test for a field goes through this.
pub(super) const AS_CONTAINER: &str = "@container";

/// Takes the place of `matches`, which in the `cel` crate compiles its pattern at every call.
pub(super) const MATCHES: &str = "@matches";

/// The variables, and the first words of qualified names such as `sets.contains`.
const NAMES: &str = "authorizer namespaceObject object oldObject request \
    cidr format google ip kubernetes lists net optional sets strings";

/// The functions that the API server has and this environment lacks.
const ONLY_IN_SERVER: &str = "\
    add allowed asApproximateFloat asInteger byte check compareTo date datetime dns1035Label \
    dns1035LabelPrefix dns1123Label dns1123LabelPrefix dns1123Subdomain dns1123SubdomainPrefix \
    duration error errored fieldSelector find findAll getDate getDayOfMonth getDayOfWeek \
    getDayOfYear getEscapedPath getFullYear getHost getHostname getHours getMilliseconds \
    getMinutes getMonth getPort getQuery getScheme getSeconds group isGreaterThan isInteger \
    isLessThan isQuantity isSemver isSorted isURL labelSelector labelValue major max min minor \
    name named namespace patch path qualifiedName quantity reason resource semver serviceAccount \
    sign sub subresource sum timestamp uri url uuid validate";

/// The fields of `request`, which unlike an object has a type.
const REQUEST_FIELDS: &str = "dryRun kind name namespace operation options requestKind \
    requestResource requestSubResource resource subResource userInfo";

pub(super) static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    let added = [
        env.add_extension(extensions::lists),
        env.add_extension(extensions::network),
        env.add_extension(extensions::sets),
        env.add_extension(extensions::strings),
        env.add_extension(extensions::two_var_comprehensions),
        env.add_overload(AS_CONTAINER, AS_CONTAINER, vec![DYN_TYPE], as_container),
        env.add_overload(MATCHES, MATCHES, vec![STRING_TYPE, STRING_TYPE], matches),
    ];
    added.into_iter().for_each(|result| result.expect("the functions have distinct names"));
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    Arc::new(env)
});

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

pub(super) fn has_variable(name: &str) -> bool {
    lists(NAMES, name) || ENVIRONMENT.types().find_type(name).is_some()
}

pub(super) fn has_request_field(name: &str) -> bool {
    lists(REQUEST_FIELDS, name)
}

/// A call such as `sets.contains(a, b)` is known by its last word alone.
pub(super) fn has_function(name: &str) -> bool {
    let is_operator = !name.chars().all(|letter| letter.is_ascii_alphanumeric());
    let mut qualified = NAMES.split(' ').map(|prefix| format!("{prefix}.{name}"));
    is_operator
        || name == "matches"
        || lists(ONLY_IN_SERVER, name)
        || ENVIRONMENT.function(name).is_some()
        || qualified.any(|name| ENVIRONMENT.function(&name).is_some())
}

fn as_container<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = args.remove(0);
    let inner =
        value.downcast_ref::<CelOptional>().map_or(Some(value.as_ref()), CelOptional::inner);
    let has_fields = inner.is_some_and(|it| matches!(it.get_type().kind(), Kind::Map | Kind::List));
    Ok(if has_fields { value } else { CowVal::owned(CelMap::default()) })
}

fn matches<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default());
    let [text, pattern] =
        [0, 1].map(|index| args[index].downcast_ref::<CelString>().map_or("", CelString::inner));
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(pattern) {
            if compiled.len() == MOST_CACHED_PATTERNS {
                compiled.clear();
            }
            let regex = Regex::new(pattern);
            let regex = regex.map_err(|error| ExecutionError::function_error("matches", error))?;
            compiled.insert(pattern.to_owned(), regex);
        }
        Ok(CowVal::owned(CelBool::from(compiled[pattern].is_match(text))))
    })
}
