//! Finds the values that give a chart's objects their fixes.
//!
//! Only the templates know where a value ends up. So a different marker goes under each key that may hold
//! a security context, and one rendering shows where each lands. What no value reaches is left to a
//! post-renderer, if the release can have one.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use picket::pod_security::Fix;
use picket::{FieldPath, path};
use picket_check::fix::{Patch, as_edits, with_fixes};
use picket_yaml::{self as yaml, Edit, Position};
use serde_json::{Value, json};

use super::effects::{self, Effects, Needs};
use super::holder::values_at;
use super::keys;
use crate::edited::EditedRepository;
use crate::fields::{entries, items, parsed, text};
use crate::kustomization::HelmChart;
use crate::recipe::Content;
use crate::release::{Values, description};
use crate::repository::Edited;
use crate::trace::{Documents, documents};
use crate::unit::Rendering;
use crate::workspace::Workspace;

/// A marker is a key that starts with this, and ends with a number.
const MARKER: &str = "picketMarker";

/// A fix of one object.
type Need = (Position, Fix);
/// The edits for a fix, or why there are none.
pub(super) type Proposal = Result<Vec<Edit>, String>;

/// A map in which a marker has landed.
struct Landing {
    object: Position,
    context: FieldPath,
    /// The map as it is when the key is set. Many a template then drops its own fields.
    content: Value,
}

/// A key of the values, and the settings under it that make some fixes.
struct Offer {
    key: FieldPath,
    settings: Vec<Edit>,
    fixes: Vec<Need>,
}

struct Search<'s> {
    workspace: &'s Workspace,
    rendering: &'s Arc<Rendering>,
    /// The file that is to be edited.
    file: &'s Path,
    needs: &'s Needs,
    objects: Documents,
    /// All the values that a release passes to its chart, or else the Kustomization with `helmCharts`.
    given: Value,
    /// Why some fixes get no value.
    causes: BTreeMap<Need, String>,
}

/// Proposes edits to `document`, which is in `file` and has the values of `rendering` at `path`.
pub(super) fn propose(
    workspace: &Workspace,
    rendering: &Arc<Rendering>,
    (file, document, path): (&Path, &Value, &FieldPath),
    needs: &Needs,
) -> BTreeMap<Need, Proposal> {
    let (own, objects) = (values_at(document, path), documents(&rendering.source.text));
    let (given, causes) = (own.clone(), BTreeMap::new());
    let mut search = Search { workspace, rendering, file, needs, objects, given, causes };
    let keys = search.keys(&own);
    let offers = search.offers(&keys);
    let (settings, effects) = search.exact_settings(&offers);

    let edits = settings.iter().flat_map(|setting| item_by_item(setting, &own));
    let edits = Vec::from_iter(edits.map(|edit| edit.at(path.join(edit.path()))));
    let post_renderer = search.post_renderer(&effects).map(|edit| vec![edit]);
    let fixes = needs.iter().flat_map(|(at, fixes)| fixes.iter().map(|fix| (*at, fix.clone())));
    let proposals = fixes.map(|need| {
        let is_made = effects.get(&need.0).is_some_and(|it| it.made.contains(&need.1));
        let cause = search.causes.remove(&need);
        let cause = cause.unwrap_or("no value of the chart sets that security context".into());
        (need, if is_made { Ok(edits.clone()) } else { post_renderer.clone().ok_or(cause) })
    });
    proposals.collect()
}

impl Search<'_> {
    /// Completes what is given, and lists the keys to try there. `own` is the part that is to be edited.
    fn keys(&mut self, own: &Value) -> Vec<FieldPath> {
        let (resolved, renderer) = (&self.rendering.resolved, self.workspace.renderer());
        if let Content::Chart(chart, release) = &resolved.recipe.content {
            if resolved.installer().is_some() {
                self.given = merged(release.values.iter().map(|values| match values {
                    Values::Text(text) => parsed(text),
                    Values::File(file) => description(file),
                    Values::OfChart(..) => Value::Null,
                }));
            }
            return keys::of(chart, &self.given, own, renderer);
        }
        let mut all = Vec::new();
        let Some(inflater) = resolved.tree.inflaters().next() else { return all };
        for (index, HelmChart { fields, chart, .. }) in inflater.helm_charts().enumerate() {
            let file = text(&fields["valuesFile"]).map(|it| inflater.directory.join(it));
            let (inline, at) =
                (&fields["valuesInline"], path!["helmCharts", index, "valuesInline"]);
            let given = merged(file.map(|it| description(&it)).into_iter().chain([inline.clone()]));
            all.extend(keys::of(&chart, &given, inline, renderer).iter().map(|key| at.join(key)));
        }
        all
    }

    /// The output with further settings, and with further flags for Helm unless Kustomize runs it.
    fn render(&self, settings: &[Edit], flags: &[&str]) -> Result<String, String> {
        let (mut resolved, mut values) = (self.rendering.resolved.clone(), self.given.clone());
        settings.iter().for_each(|setting| _ = setting.apply(&mut values));
        let Content::Chart(_, release) = &mut resolved.recipe.content else {
            let edited = Edited::from([(self.file.to_owned(), yaml::to_string(&values))]);
            return EditedRepository::new(self.workspace, edited).render(self.rendering);
        };
        release.values.push(Values::Text(values.to_string()));
        release.flags.extend(flags.iter().map(|flag| (*flag).to_owned()));
        self.workspace.render(&resolved, &self.workspace.repository).map_err(|it| it.to_string())
    }

    /// Each key whose marker lands, and where.
    fn probe(&self, keys: &[FieldPath]) -> Vec<(FieldPath, Vec<Landing>)> {
        let marked =
            keys.iter().zip(0..).map(|(it, number)| it.clone().key(&format!("{MARKER}{number}")));
        let markers = marked.map(|key| Edit::Set(key, "true".into()));
        let text = self.render(&Vec::from_iter(markers), &["--skip-schema-validation"]);
        let Some(objects) = text.ok().and_then(|text| effects::paired(&self.objects, &text)) else {
            // One key that upsets the chart must not hide the others.
            let halves = keys.chunks(keys.len().div_ceil(2)).filter(|_| keys.len() > 1);
            return halves.flat_map(|half| self.probe(half)).collect();
        };
        let mut landings = BTreeMap::new();
        objects.iter().for_each(|(at, object)| find_markers(*at, object, path![], &mut landings));
        landings.into_iter().filter_map(|(at, it)| Some((keys.get(at)?.clone(), it))).collect()
    }

    /// What the keys can do. A key for one container is preferred to one for many.
    fn offers(&mut self, keys: &[FieldPath]) -> Vec<Offer> {
        let (mut landed, mut offers) = (self.probe(keys), Vec::<Offer>::new());
        landed.sort_by_key(|(_, landings)| landings.len());
        for (key, landings) in landed {
            let needed = Vec::from_iter(landings.iter().map(|it| self.needed_in(it)));
            let mut fixes = Vec::new();
            for (need, changes) in needed.iter().flatten() {
                if !needed.iter().all(|others| others.values().any(|it| it == changes)) {
                    let cause = format!("the value {key} also goes where the fix is not needed");
                    self.causes.insert(need.clone(), cause);
                } else if offers.iter().all(|offer| !offer.fixes.contains(need)) {
                    fixes.push(need.clone());
                }
            }
            let Some(first) = fixes.first() else { continue };
            let index = needed.iter().position(|it| it.contains_key(first)).unwrap_or_default();
            let Landing { object, context, content } = &landings[index];
            let own = fixes.iter().filter(|it| needed[index].contains_key(it)).map(|(_, fix)| fix);
            let fixed = with_fixes(&self.objects[object], own).unwrap_or_default();
            let settings = context.get_in(&fixed).map(|it| lacking(it, content, &key));
            offers.extend(settings.map(|settings| Offer { key, settings, fixes }));
        }
        offers
    }

    /// The fixes that lie within a landing, each with its changes as seen from there.
    fn needed_in(&self, landing: &Landing) -> BTreeMap<Need, Vec<Edit>> {
        let within = |edit: &Edit| {
            Some(edit.at(FieldPath(edit.path().strip_prefix(&landing.context[..])?.to_vec())))
        };
        let fixes = self.needs.get(&landing.object).into_iter().flatten().filter_map(|fix| {
            let changes = as_edits([fix]).iter().map(within).collect::<Option<_>>()?;
            Some(((landing.object, fix.clone()), changes))
        });
        fixes.collect()
    }

    /// The settings of those offers that do nothing but make fixes, and their effects.
    fn exact_settings(&mut self, offers: &[Offer]) -> (Vec<Edit>, Effects) {
        let (mut kept, mut effects) = (Vec::new(), BTreeMap::new());
        let mut pending = Vec::from_iter([offers].into_iter().filter(|it| !it.is_empty()));
        while let Some(offers) = pending.pop() {
            let more = offers.iter().flat_map(|offer| &offer.settings);
            let settings = Vec::from_iter(kept.iter().chain(more).cloned());
            match (self.try_out(&settings, offers), offers) {
                (Ok(new), _) => (kept, effects) = (settings, new),
                (Err(problem), [Offer { key, fixes, .. }]) => {
                    let cause = format!("with the value {key}, {problem}");
                    self.causes.extend(fixes.iter().map(|need| (need.clone(), cause.clone())));
                }
                _ => pending.extend(offers.chunks(offers.len().div_ceil(2)).rev()),
            }
        }
        (kept, effects)
    }

    fn try_out(&self, settings: &[Edit], offers: &[Offer]) -> Result<Effects, String> {
        let text = self.render(settings, &[]).map_err(|it| format!("it would not render: {it}"))?;
        let effects = effects::of(self.workspace, self.rendering, &text, self.needs);
        let effects = effects.filter(|it| it.values().all(|effect| effect.is_exact));
        let effects = effects.ok_or("more would change than the fix")?;
        let mut promised = offers.iter().flat_map(|offer| &offer.fixes);
        let are_made = promised.all(|(object, fix)| effects[object].made.contains(fix));
        are_made.then_some(effects).ok_or("the chart would override the fix".into())
    }

    /// A HelmRelease's post-renderer for the fixes that are left after the `effects` of the values.
    fn post_renderer(&self, effects: &Effects) -> Option<Edit> {
        let list = self.rendering.resolved.declaration.as_ref()?.declared().patches.clone()?;
        let patches = self.needs.iter().filter_map(|(position, fixes)| {
            let object = self.objects.get(position)?;
            let before = effects.get(position).map_or(object, |effect| &effect.after);
            Patch::between(before, &with_fixes(object, fixes).ok()?, fixes)
        });
        let patches = BTreeMap::from([("patches", Vec::from_iter(patches))]);
        Some(Edit::Push(list, yaml::to_string(&BTreeMap::from([("kustomize", patches)]))))
    }
}

/// Layers of values as one. Later ones win.
fn merged(layers: impl IntoIterator<Item = Value>) -> Value {
    let mut all = json!({});
    layers.into_iter().filter(Value::is_object).for_each(|it| json_patch::merge(&mut all, &it));
    all
}

/// Adds the maps with markers in `value`, which is at `at` in an object, by the markers' numbers.
fn find_markers(
    object: Position,
    value: &Value,
    at: FieldPath,
    landings: &mut BTreeMap<usize, Vec<Landing>>,
) {
    for (index, item) in items(value).enumerate() {
        find_markers(object, item, at.clone().index(index), landings);
    }
    for (key, child) in entries(value) {
        match key.strip_prefix(MARKER).and_then(|number| number.parse().ok()) {
            Some(number) => {
                let landing = Landing { object, context: at.clone(), content: value.clone() };
                landings.entry(number).or_default().push(landing);
            }
            None => find_markers(object, child, at.clone().key(key), landings),
        }
    }
}

/// The settings under `key` for all that `wanted` has and `present` lacks. A list is one setting.
fn lacking(wanted: &Value, present: &Value, key: &FieldPath) -> Vec<Edit> {
    let within = |(name, it): (&String, _)| lacking(it, &present[name], &key.clone().key(name));
    match wanted.as_object().filter(|map| !map.is_empty()) {
        Some(map) => map.iter().flat_map(within).collect(),
        None if wanted == present => Vec::new(),
        None => vec![Edit::Set(key.clone(), yaml::to_flow(wanted))],
    }
}

/// A list that `values` have is edited item by item, so that it keeps its comments.
fn item_by_item(setting: &Edit, values: &Value) -> Vec<Edit> {
    let (path, new) = (setting.path(), setting.value().unwrap_or_default());
    let lists = path.get_in(values).and_then(Value::as_array).zip(new.as_array());
    let Some((old, new)) = lists.filter(|(old, new)| old.len() <= new.len()) else {
        return vec![setting.clone()];
    };
    let changed = new.iter().enumerate().filter(|(index, item)| old.get(*index) != Some(item));
    let edits = changed.map(|(index, item)| match index < old.len() {
        true => Edit::Set(path.clone().index(index), yaml::to_flow(item)),
        false => Edit::Push(path.clone(), yaml::to_flow(item)),
    });
    edits.collect()
}
