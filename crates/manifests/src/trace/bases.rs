//! Finds the document that each of Kustomize's objects was made from.
//!
//! Kustomize could mark each object with its file, but its time then grows with the cube of the number
//! of patches. So this follows each document's name and namespace through the Kustomizations.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::ptr;

use itertools::{Either, Itertools};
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

/// The files that can bear on every object of a recipe. Those of its resources and their patches do not,
/// unless a Component has them or fields are copied between objects.
pub(crate) fn common_files(resolved: &Resolved) -> BTreeSet<PathBuf> {
    let Resolved { tree, recipe, files, declaration, .. } = resolved;
    if recipe.is_chart() || tree.links_objects {
        return files.clone();
    }
    let all = || tree.kustomizations.iter();
    let of_some = all().flat_map(|it| it.shaping_files().chain(it.included()));
    let of_some: HashSet<_> = of_some.chain(tree.resources.iter().map(|it| &it.file)).collect();
    let of_components = all().filter(|it| it.is_component()).flat_map(|it| it.shaping_files());
    let declaring = declaration.iter().flat_map(|it| &it.reading.files);
    let others = files.iter().filter(|it| !of_some.contains(it));
    others.chain(of_components).chain(declaring).cloned().collect()
}

/// The files that can bear on the object at `position`. Some come twice.
pub(crate) fn files_behind(
    Rendering { resolved, bases, common_files, .. }: &Rendering,
    position: Position,
) -> impl Iterator<Item = &PathBuf> {
    let Some(Some(Base { place: (file, _), resource })) = bases.get(&position) else {
        return Either::Left(resolved.files.iter());
    };
    let shaping = resolved.tree.resources[*resource].chain.iter().flat_map(|it| it.shaping_files());
    Either::Right([file].into_iter().chain(shaping).chain(common_files))
}

/// The objects of a rendering that none of the `listed` files bears on.
pub(crate) fn unaffected(rendering: &Rendering, listed: &HashSet<PathBuf>) -> BTreeSet<Position> {
    // Without this, a large rendering would go through those files once for each object.
    if rendering.common_files.iter().any(|it| listed.contains(it)) {
        return BTreeSet::new();
    }
    let positions = rendering.bases.keys().copied();
    positions.filter(|at| !files_behind(rendering, *at).any(|it| listed.contains(it))).collect()
}
