//! The container image of picket-ca-sync: one static program on an empty base.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use object::read::elf::ElfFile64;
use object::{Architecture, Endianness, Object, elf};
use serde_json::json;

use crate::archive::{gzip, tar};
use crate::artifact::{Artifact, Blob, digest};

const NAME: &str = "picket-ca-sync";
/// Numeric, so that the kubelet can tell that it is not root.
const USER: &str = "65532:65532";

/// Builds the image around the program at `path`.
pub fn assemble(path: &Path, tag: &str) -> Result<Artifact> {
    let program = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let architecture = architecture(&program)
        .with_context(|| format!("{} is not a static Linux program", path.display()))?;
    let files = tar(&[(NAME.into(), program)].into(), 0o755)?;
    let config = json!({
        "architecture": architecture,
        "os": "linux",
        "config": {"Entrypoint": [format!("/{NAME}")], "User": USER},
        "rootfs": {"type": "layers", "diff_ids": [digest(&files)]},
    });
    let config = Blob {
        media_type: "application/vnd.oci.image.config.v1+json",
        bytes: config.to_string().into_bytes(),
    };
    let layer =
        Blob { media_type: "application/vnd.oci.image.layer.v1.tar+gzip", bytes: gzip(&files)? };
    Ok(Artifact::new(NAME, tag, config, layer, &BTreeMap::new()))
}

fn architecture(program: &[u8]) -> Result<&'static str> {
    let file = ElfFile64::<Endianness>::parse(program)?;
    let mut segments = file.elf_program_headers().iter();
    let is_dynamic = segments.any(|segment| segment.p_type.get(file.endian()) == elf::PT_INTERP);
    ensure!(!is_dynamic, "it needs a dynamic loader, which the image does not have");
    Ok(match file.architecture() {
        Architecture::X86_64 => "amd64",
        Architecture::Aarch64 => "arm64",
        other => bail!("it is built for {other:?}, not for amd64 or arm64"),
    })
}
