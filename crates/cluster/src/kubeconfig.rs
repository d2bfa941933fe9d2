//! Reads and merges kubeconfig files by kubectl's rules, where kube's own differ.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::{Itertools, chain};
use kube::config::{Kubeconfig, KubeconfigError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::Error;
use crate::trust::certificates;

/// The files of `$KUBECONFIG`, or else `~/.kube/config`. An absent file is skipped, and any other
/// fault is an error. The first file that sets something wins.
pub fn read() -> Result<Kubeconfig, Error> {
    paths().iter().try_fold(Kubeconfig::default(), |merged, path| {
        let in_file = |error| Error::new(format!("{}: {error}", path.display()));
        Ok(merged.merge(read_file(path).map_err(in_file)?)?)
    })
}

/// The file that the entry of a user is from, unless that is a pipe.
pub fn file_of(user: &str) -> Option<PathBuf> {
    let has_user = |file: Kubeconfig| file.auth_infos.iter().any(|entry| entry.name == user);
    paths().into_iter().find(|path| path.is_file() && read_file(path).is_ok_and(has_user))
}

fn paths() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).collect(),
        None => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
    }
}

/// The content of a field that is given as base64 under `KEY-data`, or as a path under `KEY`.
pub fn data_or_file(
    key: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>, Error> {
    let content = match (data, file) {
        (Some(data), _) => {
            BASE64_STANDARD.decode(data).map_err(|_| format!("{key}-data is not base64"))
        }
        (None, Some(file)) => fs::read(file).map_err(|error| format!("{key} {file}: {error}")),
        (None, None) => return Ok(None),
    };
    content.map(Some).map_err(Error::new)
}

/// The certificates in such a field, as a client's `root_cert`. kube's own reader would also trust
/// a block that is commented out.
pub fn authorities(
    key: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let read = |pem: Vec<u8>| certificates(&pem).iter().map(|it| it.to_vec()).collect();
    Ok(data_or_file(key, data, file)?.map(read))
}

fn read_file(path: &Path) -> Result<Kubeconfig, Error> {
    let mut file = match Kubeconfig::read_from(path) {
        Err(KubeconfigError::ReadConfig(cause, _)) if cause.kind() == ErrorKind::NotFound => {
            return Ok(Kubeconfig::default());
        }
        Err(KubeconfigError::ReadConfig(cause, _)) => return Err(Error::new(cause.to_string())),
        file => file?,
    };
    // Any other YAML map would pass for an empty kubeconfig, and lead to the pod's own cluster.
    for (written, expected) in [(file.kind.take(), "Config"), (file.api_version.take(), "v1")] {
        if written.is_some_and(|written| !written.is_empty() && written != expected) {
            return Err(Error::new("this is not a kubeconfig, which has kind Config at v1"));
        }
    }
    let names = chain!(
        file.clusters.iter().map(|entry| ("cluster", &entry.name)),
        file.contexts.iter().map(|entry| ("context", &entry.name)),
        file.auth_infos.iter().map(|entry| ("user", &entry.name)),
    );
    if let Some((noun, name)) = names.duplicates().next() {
        return Err(Error::new(format!("the {noun} {name:?} is defined twice")));
    }
    file.current_context.take_if(|name| name.is_empty());
    Ok(file)
}

/// A cluster or a user as kubectl reads it: an empty text is not set, and base64 may be wrapped.
pub fn normalized<T: Serialize + DeserializeOwned>(entry: &T) -> T {
    let mut entry = serde_json::to_value(entry).expect("a kubeconfig entry is plain data");
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|key, value| {
            if let (true, Value::String(base64)) = (key.ends_with("-data"), &mut *value) {
                base64.retain(|letter| !matches!(letter, '\r' | '\n'));
            }
            value != ""
        });
    }
    serde_json::from_value(entry).expect("every field of the entry is optional")
}
