//! Reads the files that users name.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

/// The one YAML or JSON document in a file; `-` is standard input.
pub fn document(path: &Path) -> Result<Value> {
    let is_stdin = path == Path::new("-");
    let text =
        if is_stdin { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) };
    let text = text.with_context(|| format!("cannot read {}", path.display()))?;
    let document = picket_yaml::single(&text);
    Ok(document.map_err(|error| anyhow!("{}:{error}", path.display()))?.value)
}

/// The request in an AdmissionReview, or a bare one.
pub fn request(path: &Path) -> Result<Value> {
    let mut request = document(path)?;
    if let Some(inner) = request.get_mut("request") {
        request = inner.take();
    }
    for key in ["uid", "kind", "resource", "operation", "userInfo"] {
        ensure!(
            !request[key].is_null(),
            "{} is not an AdmissionReview or its request: it has no {key}. \
             For plain manifests, use `picket check`",
            path.display(),
        );
    }
    Ok(request)
}
