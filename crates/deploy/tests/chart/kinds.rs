//! The catalogue of kinds agrees with a real API server.

use picket_deploy::kinds::{Catalog, is_built_in_group};

use crate::fixture::{cluster, kubectl};

#[test]
fn every_built_in_kind_has_its_real_plural_and_scope() {
    let (cluster, catalog) = (cluster(), Catalog::default());
    let custom = kubectl(&cluster, "get crds --output jsonpath={.items[*].spec.group}").ok().stdout;
    let served = kubectl(&cluster, "api-resources --no-headers --verbs=list").ok().stdout;
    let mut compared = 0;
    for line in served.lines() {
        let words = Vec::from_iter(line.split_whitespace());
        let [plural, .., api_version, is_namespaced, kind] = words[..] else { panic!("{line}") };
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        assert_eq!(is_built_in_group(group), !custom.split(' ').any(|it| it == group), "{line}");
        if is_built_in_group(group) {
            let known = catalog.get(group, kind).expect(line);
            assert_eq!((&*known.plural, known.is_namespaced), (plural, is_namespaced == "true"));
            compared += 1;
        }
    }
    assert!(compared > 45, "{compared} kinds");
}
