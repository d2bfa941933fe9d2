//! Keeps objects to judge again, since they take far less room than their findings.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Mutex;

use serde_json::Value;
use tempfile::SpooledTempFile;

/// Past this many bytes, the spool moves to a file that has no name.
const IN_MEMORY: usize = 16 << 20;

pub struct Spool(Mutex<SpooledTempFile>);

impl Default for Spool {
    fn default() -> Self {
        Self(Mutex::new(SpooledTempFile::new(IN_MEMORY)))
    }
}

impl Spool {
    /// Returns where the object is. Nothing may have been read yet.
    pub fn push(&mut self, object: &Value) -> io::Result<Range<u64>> {
        let file = self.0.get_mut().expect("no thread has panicked");
        let (start, json) = (file.stream_position()?, serde_json::to_vec(object)?);
        file.write_all(&json).map(|()| start..start + json.len() as u64)
    }

    pub fn get(&self, range: &Range<u64>) -> io::Result<Value> {
        let mut json = vec![0; (range.end - range.start) as usize];
        let mut file = self.0.lock().expect("no thread has panicked");
        file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut json))?;
        drop(file);
        Ok(serde_json::from_slice(&json)?)
    }
}
