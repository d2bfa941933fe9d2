//! Fetches charts with `helm pull`, and keeps them. Each is fetched once, whatever runs at the time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use regex::regex;
use sha2::{Digest, Sha256};

use super::program::Scratch;
use super::{Renderer, Unavailable};
use crate::fields::{items, scalar, text};
use crate::memo::Memo;
use crate::release::{Chart, Remote, description, files_of, is_chart, without_credentials};

const HELM_CONFIG: &str = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };

/// The charts that have been fetched.
#[derive(Debug)]
pub struct Cache {
    directory: Option<PathBuf>,
    /// A range that was resolved after this time is not resolved again.
    start: SystemTime,
    /// Failures too, so that a server that is down is waited for only once.
    results: Memo<Remote, Result<PathBuf, Unavailable>>,
}

impl Default for Cache {
    /// The one in the user's cache directory.
    fn default() -> Self {
        let base = path_in("XDG_CACHE_HOME").filter(|it| it.is_absolute());
        Self::new(base.or_else(|| Some(env::home_dir()?.join(".cache"))))
    }
}

impl Cache {
    /// The one in the cache directory `base`.
    pub fn new(base: Option<PathBuf>) -> Self {
        let directory = base.map(|it| it.join("picket/charts"));
        Self { directory, start: SystemTime::now(), results: Memo::default() }
    }
}

impl Renderer {
    /// The directory of a chart, which must not be changed. A remote one is fetched.
    pub(crate) fn directory_of(&self, chart: &Chart) -> anyhow::Result<PathBuf> {
        let remote = match chart {
            Chart::Local(directory) => return Ok(directory.clone()),
            Chart::Packed(_) => bail!("its chart is an archive"),
            Chart::Remote(remote) => remote,
        };
        let failed =
            |error| Unavailable(format!("the chart {remote} could not be fetched: {error}"));
        Ok(self.cache.results.get(remote.clone(), || self.fetch(remote).map_err(failed))?)
    }

    /// An entry is a file with the name of the directory that has the chart. No directory is ever
    /// changed, so a run can go on reading one while another run resolves the same range anew.
    fn fetch(&self, remote: &Remote) -> anyhow::Result<PathBuf> {
        let Cache { directory, start, .. } = &*self.cache;
        let directory =
            directory.as_ref().context("there is no home directory; set XDG_CACHE_HOME")?;
        // A URL's query may choose the chart, although no report shows it.
        let queries =
            [&remote.repository, &remote.chart].map(|it| it.split_once('?').unwrap_or_default().1);
        let key = format!("{:.32x}", Sha256::digest(format!("{remote}{}", queries.concat())));
        let entry = directory.join(&key);
        let is_pinned = is_pinned(&remote.version) || is_pinned(&remote.chart);
        let cached = || {
            let is_fresh = entry.metadata().and_then(|it| it.modified()).ok()? >= *start;
            let chart = directory.join(fs::read_to_string(&entry).ok()?);
            (is_chart(&chart) && (is_pinned || is_fresh || self.is_offline)).then_some(chart)
        };
        if let Some(chart) = cached() {
            return Ok(chart);
        }
        ensure!(!self.is_offline, "it is not in the cache, and --offline is given");
        fs::create_dir_all(directory)?;
        let lock = File::create(entry.with_extension("lock"))?;
        // On a file system without locks, two runs may both fetch it.
        let _ = lock.lock();
        if let Some(chart) = cached() {
            return Ok(chart);
        }
        let scratch = Scratch::new_in(directory, self.time_limit)?;
        let pulled = pull(remote, &scratch)?;
        let name = format!("{key}-{}", fingerprint(&pulled)?);
        let (chart, new_entry) = (directory.join(&name), scratch.copy_of("entry"));
        if !is_chart(&chart) {
            let _ = fs::remove_dir_all(&chart);
            fs::rename(pulled, &chart)?;
        }
        fs::write(&new_entry, &name)?;
        // The file system's own clock is coarser than ours.
        File::options().write(true).open(&new_entry)?.set_modified(SystemTime::now())?;
        fs::rename(new_entry, entry)?;
        Ok(chart)
    }
}

/// Whether a version, or the end of a chart's name, names one chart for ever.
fn is_pinned(text: &str) -> bool {
    regex!(r"(?-u)(^|:)v?\d+\.\d+\.\d+([-+_][\w.+-]*)?$|@sha256:\w+$|\d\.tgz$").is_match(text)
}

fn pull(remote: &Remote, scratch: &Scratch) -> anyhow::Result<PathBuf> {
    let [indexes, target] = ["indexes", "chart"].map(|name| scratch.copy_of(name));
    let helm = |verb: &str, arguments: &[String]| {
        let own_cache = format!("--repository-cache={}", indexes.display());
        scratch.run(&[("helm", verb)], &[&[own_cache], arguments].concat(), |stderr| {
            let error = stderr.lines().find_map(|line| line.strip_prefix("Error: "))?;
            Some(picket::quote::printable(&without_credentials(error), 400))
        })
    };
    let mut arguments = vec![format!("--untardir={}", target.display()), "--untar".into()];
    arguments.push(format!("--version={}", remote.version));
    let mut chart = remote.chart.clone();
    // Helm uses a repository's login only if the chart is named through that repository.
    if let Some(alias) = alias_of(remote) {
        helm("repo", &["update".into(), "--".into(), alias.clone()])?;
        chart = format!("{alias}/{}", chart.rsplit('/').next().unwrap_or_default());
    } else {
        // Helm would otherwise look for the index of each of the user's repositories.
        arguments.push(format!("--repository-config={}", indexes.join("none").display()));
        arguments.push(format!("--repo={}", remote.repository));
    }
    let pull = |is_plain: bool| {
        let plain = Vec::from_iter(is_plain.then(|| "--plain-http".to_owned()));
        helm("pull", &[arguments.clone(), plain, vec!["--".into(), chart.clone()]].concat())
    };
    // As for Docker, a registry on this machine needs no TLS.
    let is_near = || regex!(r"(?-u)^oci://(localhost|127(\.\d+){3}|\[::1\])[:/]").is_match(&chart);
    match pull(remote.is_plain_http) {
        Err(_) if !remote.is_plain_http && is_near() => pull(true)?,
        result => result?,
    };
    let mut pulled = target.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    pulled.find(|it| is_chart(it)).context("it is no chart")
}

/// The name under which `helm repo add` has added the chart's repository. The list is looked for where
/// Helm keeps it, since `helm repo list` takes as long as rendering a chart.
fn alias_of(remote: &Remote) -> Option<String> {
    let base = path_in("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(HELM_CONFIG)));
    let home = path_in("HELM_CONFIG_HOME").or_else(|| Some(base?.join("helm")));
    let file = path_in("HELM_REPOSITORY_CONFIG").or_else(|| Some(home?.join("repositories.yaml")));
    let added = description(&file.filter(|_| !remote.chart.contains("://"))?);
    let meant = items(&added["repositories"]).find(|it| match &*remote.repository {
        "" => remote.chart.split('/').next() == text(&it["name"]),
        url => text(&it["url"]).is_some_and(|own| own.trim_end_matches('/') == url),
    });
    scalar(&meant?["name"])
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from)
}

fn fingerprint(chart: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    for file in files_of(chart).flatten().sorted() {
        hash.update(file.strip_prefix(chart).unwrap_or(&file).as_os_str().as_encoded_bytes());
        hash.update(fs::read(file)?);
    }
    Ok(format!("{:.16x}", hash.finalize()))
}
