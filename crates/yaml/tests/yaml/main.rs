//! The reader, the writer and the editor, through their public interface.

mod classes;
mod editing;
mod fuzz;
mod kubectl;
mod locating;
mod reading;
mod writing;

use picket_yaml as yaml;
use serde_json::Value;

fn values(text: &str) -> Vec<Value> {
    yaml::documents(text).map(|document| document.unwrap().value).collect()
}

fn problem(text: &str) -> String {
    yaml::single(text).unwrap_err().to_string()
}
