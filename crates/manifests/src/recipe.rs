//! How some manifests come to be deployed.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use picket::Step;
use picket_yaml::{KUSTOMIZATION_FILES, Position};
use serde_json::{Map, Value, json};

use crate::deployers::Declaration;
use crate::fields::items;
use crate::kustomization::Kustomization;
use crate::names::Place;
use crate::release::{self, CHART_FILE, Chart, Release, Values};
use crate::render::Variables;
use crate::repository::Repository;
use crate::tree::Tree;

/// A source, some transformations, a namespace and a deployer. Equal recipes give equal objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    /// For a chart from elsewhere, it is that of the object that names it. All paths are canonical.
    pub directory: PathBuf,
    pub content: Content,
    /// Fields that join the source's Kustomization, such as `patches`.
    pub transformations: Map<String, Value>,
    /// What is filled into the output.
    pub variables: Option<Variables>,
    /// What is then merged into each object's own `metadata`.
    pub metadata: Map<String, Value>,
    /// Where the objects go that name no namespace, if the deployer says.
    pub namespace: Option<String>,
    /// The user who sends the objects to the cluster.
    pub deployer: Option<String>,
}

/// What a recipe renders of its directory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Content {
    #[default]
    Kustomization,
    /// The files and directories for which Flux generates a Kustomization.
    Files(Vec<PathBuf>),
    /// Files that are deployed as they are.
    Plain(Vec<PathBuf>),
    Chart(Chart, Box<Release>),
}

/// A recipe, with the files that it would read.
#[derive(Clone)]
pub(crate) struct Resolved {
    pub recipe: Recipe,
    pub declaration: Option<Declaration>,
    /// Empty for a chart that no Kustomization follows.
    pub tree: Tree,
    /// The files that Kustomize and Helm get.
    pub own_files: BTreeSet<PathBuf>,
    /// Those, and the files of its declaration: all that it may use.
    pub files: BTreeSet<PathBuf>,
    /// The files that are deployed through it, and so are not judged on their own.
    pub covered: BTreeSet<PathBuf>,
}

impl Recipe {
    /// The source as it is, which is how it renders when nothing is known to deploy it.
    pub fn bare(directory: PathBuf, content: Content) -> Self {
        Self { directory, content, ..Self::default() }
    }

    /// The same, whoever deploys it.
    pub fn anonymous(&self) -> Self {
        Self { deployer: None, ..self.clone() }
    }

    pub fn release(&self) -> Option<&Release> {
        if let Content::Chart(_, release) = &self.content { Some(release) } else { None }
    }

    /// The same, with a change to its release if it has one.
    pub fn with_release(&self, change: impl FnOnce(&mut Release)) -> Self {
        let mut recipe = self.clone();
        if let Content::Chart(_, release) = &mut recipe.content {
            change(release);
        }
        recipe
    }

    pub fn is_chart(&self) -> bool {
        self.release().is_some()
    }

    /// Whether its Kustomization is another than the one in its directory.
    pub fn changes_kustomization(&self) -> bool {
        !self.transformations.is_empty() || matches!(self.content, Content::Files(..))
    }

    pub fn resolve(self, declaration: Option<Declaration>, repository: &Repository) -> Resolved {
        let root = self.kustomization(declaration.as_ref(), repository);
        let tree = root.map(|root| Tree::new(root, repository)).unwrap_or_default();
        let mut covered = BTreeSet::from_iter(tree.named.iter().map(|it| it.canonical.clone()));
        let inflated = tree.helm_charts().filter_map(|it| it.directory?.canonicalize().ok());
        let mut charts =
            Vec::from_iter(inflated.filter(|it| release::is_chart(it)).map(Chart::Local));
        if let Content::Chart(chart, release) = &self.content {
            charts.push(chart.clone());
            covered.extend(release.values.iter().filter_map(|values| match values {
                Values::File(file) => Some(file.clone()),
                _ => None,
            }));
        }
        let charts = release::local_charts(charts);
        let of_charts = charts.iter().flat_map(|chart| release::files_of(chart).flatten());
        let mut own_files = BTreeSet::from_iter(of_charts.flat_map(|file| file.canonicalize()));
        covered.extend(own_files.iter().filter(|it| release::chart_of(it).is_some()).cloned());
        own_files.extend(covered.iter().cloned());
        let declaring = declaration.iter().flat_map(|it| &it.reading.files);
        let files = own_files.iter().chain(declaring).cloned().collect();
        Resolved { recipe: self, declaration, tree, own_files, files, covered }
    }

    /// Flux and Argo CD write their transformations into the Kustomization, and so does this.
    fn kustomization(
        &self,
        declaration: Option<&Declaration>,
        repository: &Repository,
    ) -> Option<Arc<Kustomization>> {
        let directory = &self.directory;
        let (file, mut fields) = match &self.content {
            Content::Chart(_, it) => return repository.kustomization(it.kustomization.as_ref()?),
            Content::Kustomization if !self.changes_kustomization() => {
                return repository.kustomization(directory);
            }
            Content::Kustomization => repository
                .kustomization(directory)
                .map(|it| (it.file.clone(), it.fields.clone()))?,
            Content::Files(paths) | Content::Plain(paths) => {
                let names = paths.iter().filter_map(|it| it.strip_prefix(directory).ok()?.to_str());
                // Kustomize refuses a Kustomization that says nothing at all.
                let fields = json!({"resources": Vec::from_iter(names), "generatorOptions": {}});
                (directory.join(KUSTOMIZATION_FILES[0]), fields)
            }
        };
        if !fields.is_object() {
            fields = json!({});
        }
        let own = fields.clone();
        for (key, value) in &self.transformations {
            match (&mut fields[key], value) {
                (Value::Array(own), Value::Array(more)) => more.iter().for_each(|it| add(own, it)),
                (own, _) => json_patch::merge(own, value),
            }
        }
        let mut root = Kustomization::new(directory, file, fields);
        for patch in &mut root.patches {
            if let (Some(inline), Some(declaration)) = (&mut patch.inline, declaration)
                && let [Step::Key(key), Step::Index(index), _] = &inline.path[..]
                && let Some(index) = index.checked_sub(items(&own[&**key]).count())
            {
                let (file, position) = declaration.object.place.clone();
                let holder = declaration.declared().patches.clone().unwrap_or_default();
                patch.file = file;
                inline.path = holder.key(key).index(index).key("patch");
                inline.document = Some(position);
            }
        }
        Some(Arc::new(root))
    }
}

/// An entry with a name, as an image has, changes the one of that name.
fn add(list: &mut Vec<Value>, entry: &Value) {
    match list.iter_mut().find(|it| it["name"].is_string() && it["name"] == entry["name"]) {
        Some(namesake) => json_patch::merge(namesake, entry),
        None => list.push(entry.clone()),
    }
}

impl Resolved {
    /// The file that makes its directory a chart or a Kustomization.
    pub fn own_file(&self) -> PathBuf {
        let file = self.tree.kustomizations.first().map(|root| root.file.clone());
        let file = file.unwrap_or_else(|| self.recipe.directory.join(CHART_FILE));
        file.canonicalize().unwrap_or(file)
    }

    /// The file of the root that leads to it.
    pub fn root(&self) -> PathBuf {
        self.declaration.as_ref().map_or_else(|| self.own_file(), |it| it.object.root.clone())
    }

    /// Its declaration, if that can give a chart values. A GitRepo has no field for any.
    pub fn installer(&self) -> Option<&Declaration> {
        self.declaration.as_ref().filter(|it| it.object.kind() != "GitRepo")
    }

    /// Where it is declared, or else its own file.
    pub fn place(&self) -> Place {
        let declared = self.declaration.as_ref().map(|it| it.object.place.clone());
        declared.unwrap_or_else(|| (self.own_file(), Position::START))
    }

    /// Whether any of `files` bears on how it is declared.
    pub fn is_declared_in(&self, files: &HashSet<PathBuf>) -> bool {
        self.declaration.iter().flat_map(|it| &it.reading.files).any(|file| files.contains(file))
    }
}
