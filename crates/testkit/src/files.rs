//! Where tests find their input.

use std::path::{Path, PathBuf};

use serde_json::Value;

/// A path inside the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("a workspace root").join(path)
}

/// A path inside the third-party data that `PICKET_DATA` names. Only tests marked
/// `#[ignore = "needs PICKET_DATA"]` may call it.
pub fn third_party(path: &str) -> PathBuf {
    let folder = std::env::var_os("PICKET_DATA").expect("PICKET_DATA must name the data folder");
    Path::new(&folder).join(path)
}

/// The `request` of a recorded AdmissionReview in `test_data`.
pub fn recorded_request(name: &str) -> Value {
    let text = std::fs::read_to_string(repository(&format!("test_data/{name}.json"))).expect(name);
    serde_json::from_str::<Value>(&text).expect(name)["request"].take()
}
