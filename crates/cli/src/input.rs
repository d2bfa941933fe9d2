//! Reads the files, directories and standard input that a command was given.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use picket_check::{InputError, Source};
use picket_yaml::LARGEST_TEXT;
use walkdir::{DirEntry, WalkDir};

/// The path that stands for standard input.
pub const STDIN: &str = "-";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Reads each file once, in the order given and then by name. A named file is read whatever it is
/// called; in a directory, only YAML and JSON files are, and none that is hidden.
pub fn read(paths: &[PathBuf]) -> Vec<Result<Source, InputError>> {
    let mut seen = HashSet::new();
    let files = paths.iter().flat_map(|path| files(path)).filter(|file| match file {
        Ok(path) => seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())),
        Err(_) => true,
    });
    files.map(|file| source(&file?)).collect()
}

fn files(path: &Path) -> Vec<Result<PathBuf, InputError>> {
    if path == STDIN || !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let is_hidden = |entry: &DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let visible = walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry));
    let files = visible.filter_map(|entry| match entry {
        Ok(entry) => (entry.file_type().is_file() && is_manifest(entry.path()))
            .then(|| Ok(entry.into_path())),
        Err(error) => {
            // A link back to a parent has no I/O error, and leads to nothing new.
            let (path, cause) = (error.path().unwrap_or(path), error.io_error()?);
            let is_stray_link = cause.kind() == io::ErrorKind::NotFound && !is_manifest(path);
            (!is_stray_link).then(|| Err(InputError::of_file(&name(path), cause.to_string())))
        }
    });
    files.collect()
}

fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn name(path: &Path) -> String {
    if path == STDIN { "<stdin>".into() } else { path.display().to_string() }
}

/// Reads one file, or standard input.
pub fn source(path: &Path) -> Result<Source, InputError> {
    let name = name(path);
    let bytes = bytes(path).map_err(|error| InputError::of_file(&name, error.to_string()))?;
    // As in kubectl, a byte order mark can select UTF-16, and bad bytes become U+FFFD.
    Ok(Source { name, text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() })
}

fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    const LIMIT: u64 = LARGEST_TEXT as u64;
    let too_large = || io::Error::other(format!("larger than {} MiB", LIMIT >> 20));
    let (reader, size): (Box<dyn Read>, u64) = if path == STDIN {
        (Box::new(io::stdin()), 0)
    } else {
        (Box::new(File::open(path)?), path.metadata()?.len())
    };
    if size > LIMIT {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    reader.take(LIMIT + 1).read_to_end(&mut bytes)?;
    if bytes.len() > LARGEST_TEXT { Err(too_large()) } else { Ok(bytes) }
}
