//! The objects of GitOps tools, and those that they refer to, wherever they were read.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use picket_check::ANYWHERE;
use picket_check::gitops::Deployer;
use picket_yaml::{self as yaml, Class, Position};
use serde_json::Value;

use crate::fields::{entries, items, text};
use crate::names::Place;
use crate::trace;
use crate::unit::Rendering;

pub(crate) const FLEET_FILES: [&str; 2] = ["fleet.yaml", "fleet.yml"];
/// The kind by which the HelmChart of K3s is found, since Flux has one of that name too.
pub(crate) const K3S_CHART: &str = "HelmChart of K3s";
/// Words of the kinds that an object may refer to.
const REFERRED_TO: [&str; 4] = ["ConfigMap", "Secret", "fluxcd.io", "Generator"];

/// A kind, a name and a namespace. An empty namespace is that of the object that refers.
pub(crate) type Reference<'r> = [&'r str; 3];

#[derive(Clone)]
pub(crate) struct Object {
    /// For a `fleet.yaml`, the whole file.
    pub value: Value,
    pub position: Position,
    /// The document in which it is written, or else the place of the chart or generator that made it.
    pub place: Place,
    /// The output that holds it. Without one, it is in a plain file.
    pub rendering: Option<Arc<Rendering>>,
    /// The plain file, Kustomization or chart from which the deployments that lead to it start.
    pub root: PathBuf,
    /// For a `fleet.yaml`, the GitRepo that deploys it, if one is known.
    pub git_repo: Option<Arc<Object>>,
    files: OnceLock<BTreeSet<PathBuf>>,
}

/// Whether a text may hold something that deploys others, or something that those refer to.
pub(crate) fn may_occur_in(text: &str) -> bool {
    Deployer::may_occur_in(text) || REFERRED_TO.iter().any(|word| text.contains(word))
}

pub(crate) fn is_fleet_file(file: &Path) -> bool {
    FLEET_FILES.iter().any(|name| file.ends_with(name))
}

/// Those in `text`, which is the output of `holder` or else the text of `root`.
pub(crate) fn read(text: &str, holder: Option<&Arc<Rendering>>, root: &Path) -> Vec<Arc<Object>> {
    let object = |position, value| {
        let place = match holder {
            Some(it) => it.document(position).unwrap_or_else(|| it.resolved.place()),
            None => (root.to_owned(), position),
        };
        let (rendering, root, files) = (holder.cloned(), root.to_owned(), OnceLock::new());
        Arc::new(Object { value, position, place, rendering, root, git_repo: None, files })
    };
    let is_foreign = || yaml::documents(text).flatten().all(|it| it.class() == Class::Foreign);
    if holder.is_none() && is_fleet_file(root) && is_foreign() {
        // A file that cannot be read is no map, which its reader will say.
        let value = yaml::single(text).map_or(false.into(), |document| document.value);
        return vec![object(Position::START, value)];
    }
    let matters = |it: &Value| may_occur_in(&format!("{}{}", it["apiVersion"], it["kind"]));
    let documents = yaml::parts(text).flat_map(|part| part.only(may_occur_in).documents());
    let documents =
        documents.flatten().filter(|it| it.class() == Class::Object && matters(&it.value));
    documents.map(|it| object(it.position(), it.value)).collect()
}

impl Object {
    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// Its own, or else the one that it is deployed to.
    pub fn namespace(&self) -> Option<&str> {
        let default = || self.rendering.as_ref()?.resolved.recipe.namespace.as_deref();
        text(&self.value["metadata"]["namespace"]).or_else(default)
    }

    pub fn is_bundle(&self) -> bool {
        self.kind().is_empty() && is_fleet_file(&self.place.0)
    }

    /// This bundle, as a GitRepo deploys it.
    pub fn deployed_by(&self, git_repo: &Arc<Self>) -> Arc<Self> {
        let files = BTreeSet::from_iter(self.files().union(git_repo.files()).cloned()).into();
        let (root, git_repo) = (git_repo.root.clone(), Some(git_repo.clone()));
        Arc::new(Self { root, git_repo, files, ..self.clone() })
    }

    pub fn deploys(&self) -> bool {
        self.is_bundle() || Deployer::of(&self.value).is_some()
    }

    /// Through how many other objects it is deployed.
    pub fn depth(&self) -> usize {
        let declaration = self.rendering.as_ref().and_then(|it| it.resolved.declaration.as_ref());
        let deployer = declaration.map(|it| &it.object).or(self.git_repo.as_ref());
        deployer.map_or(0, |it| 1 + it.depth())
    }

    /// Whether both are in the same output, or in the same file.
    pub fn is_beside(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|it| it.rendering.as_ref().map(Arc::as_ptr));
        own == theirs && self.root == other.root
    }

    /// Whether a controller makes a Secret from it, which only the cluster can read.
    pub fn is_secret_maker(&self) -> bool {
        matches!(self.kind(), "ExternalSecret" | "SealedSecret")
    }

    /// The namespace that it deploys to, or [`ANYWHERE`].
    pub fn target(&self) -> &str {
        let own = self.namespace().unwrap_or(ANYWHERE);
        Deployer::of(&self.value).map_or(ANYWHERE, |it| it.target(&self.value, own))
    }

    /// What reports call it.
    pub fn title(&self) -> String {
        match self.is_bundle() {
            true => "the Fleet bundle".into(),
            false => yaml::objects::title(self.kind(), self.namespace().unwrap_or(""), self.name()),
        }
    }

    /// Whether no chart or generator has made it.
    pub fn is_written(&self) -> bool {
        self.rendering.as_ref().is_none_or(|it| it.document(self.position).is_some())
    }

    /// Every file whose text can bear on it.
    pub fn files(&self) -> &BTreeSet<PathBuf> {
        self.files.get_or_init(|| match &self.rendering {
            Some(rendering) => trace::files_behind(rendering, self.position).cloned().collect(),
            None => [self.root.clone()].into(),
        })
    }

    /// The kinds and names by which others refer to it.
    pub fn keys(&self) -> Vec<(&str, &str)> {
        let (spec, name) = (&self.value["spec"], self.name());
        match self.kind() {
            "ArtifactGenerator" => {
                let names = items(&spec["artifacts"]).filter_map(|it| text(&it["name"]));
                names.map(|name| ("ExternalArtifact", name)).collect()
            }
            _ if self.is_secret_maker() => {
                vec![("Secret", text(&spec["target"]["name"]).unwrap_or(name))]
            }
            "HelmChart" if self.deploys() => vec![(K3S_CHART, name)],
            kind if kind == "HelmChartConfig" || !self.deploys() => vec![(kind, name)],
            _ => Vec::new(),
        }
    }

    /// What a reference to it yields.
    fn content(&self) -> Vec<(&String, &Value)> {
        let is_source = self.value["spec"]["url"].is_string();
        let is_timing = |key: &str| is_source && matches!(key, "interval" | "timeout");
        let fields = ["data", "stringData", "spec"].map(|key| entries(&self.value[key]));
        fields.into_iter().flatten().filter(|(key, _)| !is_timing(key)).collect()
    }
}

/// The objects that others may refer to.
#[derive(Default)]
pub(crate) struct Objects {
    /// By kind and name.
    named: HashMap<(String, String), Vec<Arc<Object>>>,
    /// By the title of each deployer, the roots that lead to one with that title.
    roots: HashMap<String, BTreeSet<PathBuf>>,
}

impl Objects {
    pub fn add(&mut self, objects: &[Arc<Object>]) {
        for object in objects {
            for (kind, name) in object.keys() {
                self.named.entry((kind.into(), name.into())).or_default().push(object.clone());
            }
            if object.deploys() {
                self.roots.entry(object.title()).or_default().insert(object.root.clone());
            }
        }
    }

    pub fn named(&self, kind: &str, name: &str) -> &[Arc<Object>] {
        self.named.get(&(kind.into(), name.into())).map_or(&[], Vec::as_slice)
    }

    /// A repository may serve several clusters, each with an object of that name. The one that counts
    /// is the one that is deployed closest to `from`. One that is closer to a namesake of `from` belongs
    /// to another cluster.
    pub fn find(&self, from: &Object, reference: Reference) -> Result<Option<Arc<Object>>, String> {
        let [kind, name, namespace] = reference;
        let namespace = Some(namespace).filter(|it| !it.is_empty()).or(from.namespace());
        let shared = |root: &Path, it: &Object| {
            root.iter().zip(&it.root).take_while(|(a, b)| a == b).count()
        };
        let namesakes = || self.roots.get(&from.title()).into_iter().flatten();
        let candidates = self.named(kind, name).iter().filter(|it| {
            it.namespace().zip(namespace).is_none_or(|(own, wanted)| own == wanted)
                && namesakes().all(|root| shared(root, it) <= shared(&from.root, it))
        });
        let closest = candidates.max_set_by_key(|it| {
            (
                shared(&from.root, it),
                from.is_beside(it),
                it.namespace() == namespace,
                it.depth() > 0,
            )
        });
        match closest.iter().map(|it| it.content()).all_equal() {
            true => Ok(closest.first().copied().cloned()),
            false => Err(format!("the input has several different {kind}s named {name}")),
        }
    }
}
