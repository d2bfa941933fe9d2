//! Why a rule cannot be imported.

/// The outcome of converting a rule, or a part of one.
pub type Result<T, E = RuleError> = std::result::Result<T, E>;

/// Why a rule cannot be imported, and what its owner can do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleError {
    pub reason: String,
    /// What to do instead. Without any, the rule is valid and no module covers it.
    pub advice: Option<String>,
}

impl RuleError {
    pub fn new(reason: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { reason: reason.into(), advice: Some(advice.into()) }
    }

    /// The error for a rule that is wrong as it stands.
    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::new(reason, "correct the source and import again")
    }

    /// Flux and Helm fill in a placeholder before a cluster sees it. Taken as text it matches
    /// nothing, so the new policy would have another scope than the rule that is in force.
    pub fn placeholder(text: &str) -> Self {
        let advice = "fill it in, or export the rule from the cluster, and import again";
        Self::new(format!("it goes by {text:?}, which is a placeholder"), advice)
    }
}

/// A bare reason is the error for a valid rule that no module covers.
impl<S: Into<String>> From<S> for RuleError {
    fn from(reason: S) -> Self {
        Self { reason: reason.into(), advice: None }
    }
}

pub fn require(holds: bool, otherwise: impl Into<RuleError>) -> Result<()> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
