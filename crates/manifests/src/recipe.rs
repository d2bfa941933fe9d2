//! How some manifests come to be deployed.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use picket::FieldPath;
use picket_yaml::{KUSTOMIZATION_FILES, Position};
use serde_json::{Map, Value, json};

use crate::kustomization::{Kustomization, Kustomizations, Tree};
use crate::objects::Object;
use crate::release::{self, CHART_FILE, Chart, Release, Values};
use crate::render::Variables;

/// A source, some transformations, a namespace and a deployer. Equal recipes give equal objects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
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

/// What a recipe renders. All paths are canonical.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Content {
    /// A directory with a Kustomization.
    Kustomization(PathBuf),
    /// A directory without one, and the files and directories in it for which Flux generates one.
    Files(PathBuf, Vec<PathBuf>),
    /// A directory, and the files in it that are deployed as they are.
    Plain(PathBuf, Vec<PathBuf>),
    /// A chart's directory. For a chart from elsewhere, it is that of the object that names it.
    Chart(PathBuf, Box<Release>),
}

/// A recipe that an object declares.
#[derive(Clone)]
pub(crate) struct Declared {
    pub recipe: Recipe,
    /// What tells it from the object's other recipes, such as "the target edge".
    pub variant: Option<String>,
    /// Where the object has, or would have, its patches. For a HelmRelease, that is `postRenderers`.
    pub patches: Option<FieldPath>,
    /// Where the object has, or would have, its own values. They may be YAML in a string.
    pub values: Option<FieldPath>,
}

/// Where a recipe comes from.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub object: Arc<Object>,
    /// The object's [`place`](Object::place).
    pub file: PathBuf,
    pub position: Position,
    /// Which of the object's recipes it is.
    pub index: usize,
    pub declared: Declared,
    /// The sources, ConfigMaps and so on that the object refers to.
    pub references: Vec<Arc<Object>>,
    /// Whether encrypted values were left out that may set a security context.
    pub may_hide_context: bool,
    /// Every file that can bear on the object or on those.
    pub files: BTreeSet<PathBuf>,
}

/// A recipe, with the files that it would read.
#[derive(Clone)]
pub(crate) struct Resolved {
    pub recipe: Recipe,
    pub declaration: Option<Arc<Declaration>>,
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
    pub fn bare(content: Content) -> Self {
        let (transformations, variables, metadata, namespace, deployer) = Default::default();
        Self { content, transformations, variables, metadata, namespace, deployer }
    }

    /// The same, whoever deploys it.
    pub fn anonymous(&self) -> Self {
        Self { deployer: None, ..self.clone() }
    }

    pub fn directory(&self) -> &Path {
        let (Content::Kustomization(it)
        | Content::Files(it, _)
        | Content::Plain(it, _)
        | Content::Chart(it, _)) = &self.content;
        it
    }

    pub fn release(&self) -> Option<&Release> {
        if let Content::Chart(_, release) = &self.content { Some(release) } else { None }
    }

    pub fn is_chart(&self) -> bool {
        self.release().is_some()
    }

    /// Whether its Kustomization is another than the one in its directory.
    pub fn changes_kustomization(&self) -> bool {
        !self.transformations.is_empty() || matches!(self.content, Content::Files(..))
    }

    pub fn resolve(self, declaration: Option<Arc<Declaration>>, all: &Kustomizations) -> Resolved {
        let root = self.kustomization(declaration.as_deref(), all);
        let tree = root.map(|root| Tree::new(root, all)).unwrap_or_default();
        let mut covered = BTreeSet::from_iter(tree.named.iter().map(|it| it.canonical.clone()));
        let inflated = tree.kustomizations.iter().flat_map(|it| it.helm_charts());
        let inflated = inflated.filter_map(|it| it.directory?.canonicalize().ok());
        let mut charts = Vec::from_iter(inflated.filter(|it| release::is_chart(it)));
        if let Some(release) = self.release() {
            charts.extend((release.chart == Chart::Local).then(|| self.directory().to_owned()));
            covered.extend(release.values.iter().filter_map(|values| match values {
                Values::File(file) => Some(file.clone()),
                _ => None,
            }));
        }
        let charts = release::with_local_dependencies(charts);
        let of_charts = charts.iter().flat_map(|chart| release::files_of(chart));
        let mut own_files = BTreeSet::from_iter(of_charts.flat_map(|file| file.canonicalize()));
        covered.extend(own_files.iter().filter(|it| release::chart_of(it).is_some()).cloned());
        own_files.extend(covered.iter().cloned());
        let declaring = declaration.iter().flat_map(|declaration| &declaration.files);
        let files = own_files.iter().chain(declaring).cloned().collect();
        Resolved { recipe: self, declaration, tree, own_files, files, covered }
    }

    /// Flux and Argo CD write their transformations into the Kustomization, and so does this.
    fn kustomization(
        &self,
        declaration: Option<&Declaration>,
        all: &Kustomizations,
    ) -> Option<Arc<Kustomization>> {
        let (file, mut fields) = match &self.content {
            Content::Chart(_, release) => return all.get(release.kustomization.as_ref()?),
            Content::Kustomization(directory) if !self.changes_kustomization() => {
                return all.get(directory);
            }
            Content::Kustomization(directory) => {
                all.get(directory).map(|it| (it.file.clone(), it.fields.clone()))?
            }
            Content::Files(directory, paths) | Content::Plain(directory, paths) => {
                let names = paths.iter().filter_map(|it| it.strip_prefix(directory).ok()?.to_str());
                // Kustomize refuses a Kustomization that says nothing at all.
                let fields = json!({"resources": Vec::from_iter(names), "generatorOptions": {}});
                (directory.join(KUSTOMIZATION_FILES[0]), fields)
            }
        };
        if !fields.is_object() {
            fields = json!({});
        }
        let own_patches = fields["patches"].as_array().map_or(0, Vec::len);
        for (key, value) in &self.transformations {
            match (&mut fields[key], value) {
                (Value::Array(own), Value::Array(more)) => more.iter().for_each(|it| add(own, it)),
                (own, _) => json_patch::merge(own, value),
            }
        }
        let mut root = Kustomization::new(self.directory(), file, fields);
        for patch in &mut root.patches {
            if let (Some(inline), Some(declaration)) = (&mut patch.inline, declaration)
                && let [key, picket::Step::Index(index), _] = &inline.path[..]
                && *key == "patches".into()
                && let Some(index) = index.checked_sub(own_patches)
            {
                let patches = declaration.declared.patches.clone().unwrap_or_default();
                patch.file.clone_from(&declaration.file);
                inline.path = patches.index(index).key("patch");
                inline.document = Some(declaration.position);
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
        let file = file.unwrap_or_else(|| self.recipe.directory().join(CHART_FILE));
        file.canonicalize().unwrap_or(file)
    }

    /// The file of the root that leads to it.
    pub fn root(&self) -> PathBuf {
        self.declaration.as_ref().map_or_else(|| self.own_file(), |it| it.object.root.clone())
    }

    /// Where it is declared, or else its own file.
    pub fn place(&self) -> (PathBuf, Position) {
        let declared = self.declaration.as_ref().map(|it| (it.file.clone(), it.position));
        declared.unwrap_or_else(|| (self.own_file(), Position::START))
    }

    /// Whether any of `files` bears on how it is declared.
    pub fn is_declared_in(&self, files: &HashSet<PathBuf>) -> bool {
        self.declaration.iter().flat_map(|it| &it.files).any(|file| files.contains(file))
    }
}
