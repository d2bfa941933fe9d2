//! Archives whose bytes depend on nothing but the files' names and contents.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::GzEncoder;

/// A gzipped tar of `files`, all with the permissions `mode`.
pub fn tar_gz(files: &BTreeMap<PathBuf, Vec<u8>>, mode: u32) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        archive.append_data(&mut header, path, contents.as_slice())?;
    }
    archive.into_inner()?.finish()
}
