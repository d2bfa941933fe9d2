//! The container image of picket-ca-sync: one static program on an empty base.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use object::read::elf::ElfFile64;
use object::{Architecture, Endianness, Object, elf};
use picket_testkit::cluster::Scratch;
use serde_json::Value;
use xtask::loopback_registry::LoopbackRegistry;

use crate::archive::tar_gz;
use crate::artifact::Artifact;
use crate::tool::run;

const NAME: &str = "picket-ca-sync";
/// Numeric, so that the kubelet can tell that it is not root.
const USER: &str = "65532:65532";

/// Builds the image around the program at `path`.
pub fn assemble(path: &Path, tag: &str) -> Result<Artifact> {
    let program = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let platform = platform(&program)
        .with_context(|| format!("{} is not a static Linux program", path.display()))?;
    let scratch = Scratch::create();
    let layer = tar_gz(&[(NAME.into(), program)].into(), 0o755)?;
    let layer_file = scratch.write("layer.tar.gz", &layer);

    // crane can configure an image only inside a registry, and the real one must not see a draft.
    let workshop = LoopbackRegistry::start();
    let draft = format!("{}/{NAME}", workshop.address());
    let crane = |verb: &str| {
        let mut command = Command::new("crane");
        command.env("DOCKER_CONFIG", scratch.path("docker")).arg(verb);
        command
    };
    run(crane("append")
        .args(["--oci-empty-base", "--new_tag", &draft, "--new_layer"])
        .arg(layer_file))?;
    let entrypoint = format!("/{NAME}");
    run(crane("mutate").args([
        &draft,
        "--entrypoint",
        &entrypoint,
        "--user",
        USER,
        "--set-platform",
        platform,
    ]))?;
    let manifest = run(crane("manifest").arg(&draft))?;
    let config = serde_json::from_slice::<Value>(&manifest)?["config"]["digest"].take();
    let config = config.as_str().context("crane wrote a manifest without a config")?;
    let config = run(crane("blob").arg(format!("{draft}@{config}")))?;
    Ok(Artifact { name: NAME.into(), tag: tag.into(), manifest, blobs: vec![config, layer] })
}

fn platform(program: &[u8]) -> Result<&'static str> {
    let file = ElfFile64::<Endianness>::parse(program)?;
    let mut segments = file.elf_program_headers().iter();
    let is_dynamic = segments.any(|segment| segment.p_type.get(file.endian()) == elf::PT_INTERP);
    ensure!(!is_dynamic, "it needs a dynamic loader, which the image does not have");
    Ok(match file.architecture() {
        Architecture::X86_64 => "linux/amd64",
        Architecture::Aarch64 => "linux/arm64",
        other => bail!("it is built for {other:?}, not for amd64 or arm64"),
    })
}
