//! Finds the document that each of Kustomize's objects was made from.
//!
//! Kustomize could mark each object with its file, but its time then grows with the cube of the number
//! of patches. So this follows each document's name and namespace through the Kustomizations.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::ptr;

use itertools::Itertools;
use picket_check::Source;
use picket_yaml::Position;

use super::documents;
use crate::fields::text;
use crate::input;
use crate::kustomization::Kustomization;
use crate::names::Place;
use crate::recipe::Resolved;
use crate::tree::{Resource, Tree};
use crate::unit::Rendering;

/// The document that an object was made from.
#[derive(Clone)]
pub(crate) struct Base {
    pub place: Place,
    /// The index of the resource in the tree.
    resource: usize,
}

/// An object's kind, name and namespace.
type Identity = [String; 3];

fn identities(source: &Source) -> Vec<(Position, Identity)> {
    let identities = documents(&source.text).into_iter().map(|(at, it)| {
        let fields = [&it["kind"], &it["metadata"]["name"], &it["metadata"]["namespace"]];
        (at, fields.map(|field| text(field).unwrap_or_default().to_owned()))
    });
    identities.collect()
}

/// Each object in `output`, with its base unless that is remote, generated or cannot be told.
pub(crate) fn bases(tree: &Tree, output: &Source) -> BTreeMap<Position, Option<Base>> {
    if tree.kustomizations.is_empty() {
        return BTreeMap::new();
    }
    let (mut files, mut candidates) = (HashMap::new(), Vec::new());
    for (resource, Resource { file, chain }) in tree.resources.iter().enumerate() {
        let read = || input::source(file).map(|source| identities(&source)).unwrap_or_default();
        for (position, written) in &*files.entry(file).or_insert_with(read) {
            let identity = chain.iter().rfold(written.clone(), |it, outer| transformed(it, outer));
            let base = Base { place: (file.clone(), *position), resource };
            candidates.push((identity, written[1].clone(), base));
        }
    }
    let exact: HashMap<_, _> = candidates.iter().map(|it| (&it.0, it)).collect();
    let objects = identities(output);
    let taken: HashSet<_> = objects.iter().map(|(_, identity)| identity).collect();
    let left = candidates.iter().filter(|it| !taken.contains(&it.0) || !ptr::eq(exact[&it.0], *it));
    let left = left.into_group_map_by(|([kind, ..], ..)| kind);
    // A patch or a plugin has renamed or moved it, or its kind is outside namespaces.
    let closest = |[kind, name, _]: &Identity| {
        let left = left.get(kind)?;
        let similar = left.iter().filter(|(_, written, _)| name.contains(written));
        let best = similar.max_by_key(|([_, own, _], written, _)| (own == name, written.len()));
        best.or(left.iter().exactly_one().ok())
    };
    let base = |identity| Some(exact.get(identity).or_else(|| closest(identity))?.2.clone());
    objects.iter().map(|(position, identity)| (*position, base(identity))).collect()
}

fn transformed([kind, name, namespace]: Identity, by: &Kustomization) -> Identity {
    let field = |key: &str| text(&by.fields[key]);
    let name =
        [field("namePrefix"), Some(&name), field("nameSuffix")].into_iter().flatten().collect();
    [kind, name, field("namespace").map_or(namespace, String::from)]
}

/// The objects of a rendering that none of the `listed` files bears on.
pub(crate) fn unaffected(rendering: &Rendering, listed: &HashSet<PathBuf>) -> BTreeSet<Position> {
    let resolved @ Resolved { tree, files, .. } = &rendering.resolved;
    let (all, resources) =
        (|| tree.kustomizations.iter(), || tree.resources.iter().map(|it| &it.file));
    let changed = all().filter(|it| it.shaping_files().any(|file| listed.contains(file)));
    let changed: HashSet<_> = changed.map(|it| &it.directory).collect();
    let plain: HashSet<_> = resources().chain(all().flat_map(|it| it.shaping_files())).collect();
    // A Component's patches and a plugin's files may bear on anything.
    if all().any(|it| it.is_component() && changed.contains(&it.directory))
        || resolved.is_declared_in(listed)
        || files.iter().any(|file| listed.contains(file) && !plain.contains(file))
    {
        return BTreeSet::new();
    }
    let is_affected = |base: &Option<Base>| match base {
        Some(Base { place: (file, _), resource }) => {
            let mut chain = tree.resources[*resource].chain.iter();
            listed.contains(file) || chain.any(|it| changed.contains(&it.directory))
        }
        None => !changed.is_empty() || resources().any(|file| listed.contains(file)),
    };
    rendering.bases.iter().filter(|(_, base)| !is_affected(base)).map(|(at, _)| *at).collect()
}

/// The files that can bear on one object of a rendering.
pub(crate) fn files_behind(rendering: &Rendering, position: Position) -> BTreeSet<PathBuf> {
    let Resolved { tree, files, declaration, .. } = &rendering.resolved;
    let base = rendering.bases.get(&position).and_then(Option::as_ref);
    let is_independent = !rendering.resolved.recipe.is_chart()
        && !tree.kustomizations.iter().any(|it| it.links_objects());
    let Some(base) = base.filter(|_| is_independent) else { return files.clone() };
    let components = tree.kustomizations.iter().filter(|it| it.is_component());
    let shaping = tree.resources[base.resource].chain.iter().chain(components);
    let shaping = shaping.flat_map(|it| it.shaping_files()).chain([&base.place.0]);
    shaping.chain(declaration.iter().flat_map(|it| &it.reading.files)).cloned().collect()
}
