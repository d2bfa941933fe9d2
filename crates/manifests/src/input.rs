//! Reads the files, directories and standard input that a command was given.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use picket_check::{InputError, Source};
use picket_yaml::{KUSTOMIZATION_FILES, LARGEST_TEXT};
use walkdir::{DirEntry, WalkDir};

/// The path that stands for standard input.
pub const STDIN: &str = "-";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const HIDDEN_DEPTH: usize = 4;

/// Reads each file, and the manifests in each directory.
pub fn read(paths: &[PathBuf]) -> Vec<Result<Source, InputError>> {
    Finder::skipping(|_| false).files(paths).into_iter().map(|file| source(&file?)).collect()
}

pub(crate) struct Finder<F> {
    /// A file or a directory for which it holds is left out, even if it is named.
    skip: F,
    /// Links can lead to one directory in very many ways.
    seen: HashSet<PathBuf>,
    hidden: Vec<PathBuf>,
    /// Every file in the directories, whatever it is called.
    pub met: Vec<PathBuf>,
}

impl<F: Fn(&Path) -> bool> Finder<F> {
    pub fn skipping(skip: F) -> Self {
        Self { skip, seen: HashSet::new(), hidden: Vec::new(), met: Vec::new() }
    }

    /// Each file once, in the order given and then by name. A named file counts whatever it is called.
    /// A directory gives its YAML and JSON files, but nothing from a hidden directory within it.
    pub fn files(&mut self, paths: &[PathBuf]) -> Vec<Result<PathBuf, InputError>> {
        let mut files = Vec::new();
        for path in paths {
            if path == STDIN || !path.is_dir() {
                files.extend(self.takes(path).then(|| Ok(path.clone())));
                continue;
            }
            let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
            let entries = Vec::from_iter(walk.filter_entry(|entry| self.enters(entry)));
            files.extend(entries.into_iter().filter_map(|entry| match entry {
                Ok(entry) => entry.file_type().is_file().then(|| Ok(entry.into_path())),
                Err(error) if error.path().is_some_and(&self.skip) => None,
                Err(error) => unreadable(&error).map(Err),
            }));
        }
        files
    }

    /// The hidden directories that were passed over, and hold further manifests. It takes only a glance,
    /// since they are mostly tools' caches, which can be huge.
    pub fn hidden_with_manifests(mut self) -> Vec<PathBuf> {
        let has_objects = |file: &Path| source(file).is_ok_and(|it| it.text.contains("apiVersion"));
        let mut hidden = std::mem::take(&mut self.hidden);
        hidden.retain(|directory| {
            let entries = WalkDir::new(directory).max_depth(HIDDEN_DEPTH).into_iter().flatten();
            let mut files = entries.filter(|it| it.file_type().is_file() && is_manifest(it.path()));
            self.takes(directory) && files.any(|it| self.takes(it.path()) && has_objects(it.path()))
        });
        hidden
    }

    fn enters(&mut self, entry: &DirEntry) -> bool {
        let (path, is_directory) = (entry.path(), entry.file_type().is_dir());
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        if is_directory && is_hidden {
            self.hidden.push(path.to_owned());
            return false;
        }
        if entry.file_type().is_file() && !(self.skip)(path) {
            self.met.push(path.to_owned());
        }
        (is_directory || is_manifest(path)) && self.takes(path)
    }

    fn takes(&mut self, path: &Path) -> bool {
        !(self.skip)(path) && self.seen.insert(path.canonicalize().unwrap_or(path.to_owned()))
    }
}

fn unreadable(error: &walkdir::Error) -> Option<InputError> {
    // A link back to a parent has no I/O error, and leads to nothing new.
    let (path, cause) = (error.path().unwrap_or(Path::new("")), error.io_error()?);
    let is_stray_link = cause.kind() == io::ErrorKind::NotFound && !is_manifest(path);
    (!is_stray_link).then(|| InputError::of_file(&name(path), cause.to_string()))
}

pub(crate) fn is_manifest(path: &Path) -> bool {
    // `Path::extension` finds none in a file that is called `.yaml`.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = name.rsplit_once('.').unwrap_or_default().1;
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        || KUSTOMIZATION_FILES.contains(&&*name)
}

/// The canonical path of a file that can be read more than once.
pub(crate) fn regular_file(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|it| path != STDIN && it.is_file())
}

fn name(path: &Path) -> String {
    if path == STDIN { "<stdin>".into() } else { path.display().to_string() }
}

/// Reads one file, or standard input.
pub fn source(path: &Path) -> Result<Source, InputError> {
    let name = name(path);
    let bytes = bytes(path).map_err(|error| InputError::of_file(&name, error.to_string()))?;
    Ok(Source { name, text: decode(bytes) })
}

/// As in kubectl, a byte order mark can select UTF-16, and bad bytes become U+FFFD. The mark stays
/// in the text, so that an edit keeps it.
pub(crate) fn decode(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let bytes = error.as_bytes();
        encoding(bytes).decode_without_bom_handling(bytes).0.into_owned()
    })
}

pub(crate) fn encoding(bytes: &[u8]) -> &'static Encoding {
    Encoding::for_bom(bytes).map_or(UTF_8, |(encoding, _)| encoding)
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
