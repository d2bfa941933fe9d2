//! The parts of a pod that the controls read. Everything else is skipped.
//!
//! The larger parts are boxed, so that reading a pod touches one page of stack.

use std::sync::{LazyLock, OnceLock};

use serde::de::{IgnoredAny, MapAccess};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::allowed::{APPARMOR_PREFIX, NET_BIND_SERVICE, SECCOMP_POD_KEY, SECCOMP_PREFIX};
use super::context::{Capabilities, SecurityContext, is_capability};
use super::volume::Volume;
use crate::json::{Entries, null_as_default, skip_value};
use crate::sorted::distinct;
use crate::{FieldError, List, Step, Text, decode};

/// The keys of a pod spec that hold containers, in the order in which Kubernetes names them.
pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

views! {
    /// A Pod, or a pod template.
    pub(super) struct Pod<'a> {
        #[serde(deserialize_with = "null_as_default")]
        metadata: PodMetadata<'a>,
        pub spec: Option<Box<PodSpec<'a>>>,
        /// No template has these, but a pod spec that is mistaken for one does.
        pub containers: Option<IgnoredAny>,
    }

    pub(super) struct PodMetadata<'a> {
        #[serde(deserialize_with = "null_as_default")]
        annotations: Annotations<'a>,
    }

    pub(super) struct PodSpec<'a> {
        init_containers: List<ContainerSpec<'a>>,
        containers: List<ContainerSpec<'a>>,
        ephemeral_containers: List<ContainerSpec<'a>>,
        pub volumes: List<Volume<'a>>,
        pub security_context: Option<Box<SecurityContext<'a>>>,
        pub host_network: Option<bool>,
        #[serde(rename = "hostPID")]
        pub host_pid: Option<bool>,
        #[serde(rename = "hostIPC")]
        pub host_ipc: Option<bool>,
        pub runtime_class_name: Text<'a>,
        host_users: Option<bool>,
        pub os: Option<Named<'a>>,
        /// This and `affinity` are left raw, since only fixes and remedies depend on them.
        pub node_selector: Option<&'a RawValue>,
        pub affinity: Option<&'a RawValue>,
        /// Left raw, since only an `exec` depends on it.
        share_process_namespace: Option<&'a RawValue>,
        /// Sorted, and found on first use. `None` if a mount cannot be read.
        #[serde(skip)]
        writable_volumes: OnceLock<Option<Vec<String>>>,
    }

    pub(super) struct ContainerSpec<'a> {
        pub name: Text<'a>,
        pub image: Text<'a>,
        pub ports: List<Port>,
        pub security_context: Option<Box<SecurityContext<'a>>>,
        pub liveness_probe: Option<Box<Handler<'a>>>,
        pub readiness_probe: Option<Box<Handler<'a>>>,
        pub startup_probe: Option<Box<Handler<'a>>>,
        pub lifecycle: Option<Box<Lifecycle<'a>>>,
        /// Left raw, since only some exceptions and remedies depend on it.
        volume_mounts: Option<&'a RawValue>,
    }

    pub(super) struct Mount<'a> {
        pub name: Text<'a>,
        read_only: Option<bool>,
        mount_propagation: Text<'a>,
    }

    pub(super) struct Port {
        pub host_port: Option<i32>,
    }

    pub(super) struct Lifecycle<'a> {
        pub post_start: Option<Box<Handler<'a>>>,
        pub pre_stop: Option<Box<Handler<'a>>>,
    }

    /// A probe or a lifecycle hook.
    pub(super) struct Handler<'a> {
        pub http_get: Option<Endpoint<'a>>,
        pub tcp_socket: Option<Endpoint<'a>>,
    }

    pub(super) struct Endpoint<'a> {
        pub host: Text<'a>,
    }

    pub(super) struct Named<'a> {
        pub name: Text<'a>,
    }
}

keywords! {
    /// Whom a finding is about: the pod as a whole, or one kind of container.
    pub enum Place {
        Pod = "pod",
        Init = "init",
        Regular = "regular",
        Ephemeral = "ephemeral",
    }
}

impl Place {
    /// In the order in which Kubernetes names containers.
    pub(super) const OF_CONTAINERS: [Self; 3] = [Self::Init, Self::Regular, Self::Ephemeral];

    /// The key of the list that holds such containers.
    pub(super) fn list_key(self) -> &'static str {
        CONTAINER_LISTS[(self as usize).saturating_sub(1)]
    }
}

/// A security context, and its container unless it is the pod's.
type Context<'p> = (Option<Container<'p>>, &'p SecurityContext<'p>);

/// A container, and where in its pod it is.
#[derive(Clone, Copy)]
pub(super) struct Container<'p> {
    pub place: Place,
    pub index: usize,
    pub spec: &'p ContainerSpec<'p>,
}

impl<'p> Container<'p> {
    pub fn name(self) -> &'p str {
        &self.spec.name
    }

    pub fn context(self) -> Option<&'p SecurityContext<'p>> {
        self.spec.security_context.as_deref()
    }

    /// The capabilities that it asks for, as they are written.
    pub fn added(self) -> impl Iterator<Item = &'p Text<'p>> {
        self.capabilities().into_iter().flat_map(|it| it.add.iter().chain(&*it.ambient))
    }

    /// The capabilities that it gives up, as they are written.
    pub fn dropped(self) -> &'p [Text<'p>] {
        self.capabilities().map_or(&[], |capabilities| &capabilities.drop)
    }

    fn capabilities(self) -> Option<&'p Capabilities<'p>> {
        self.context()?.capabilities.as_ref()
    }

    /// The position of `ALL` in its `drop` list, in any case: runtimes read it so.
    pub fn drops_all_at(self) -> Option<usize> {
        self.dropped().iter().position(|name| name.eq_ignore_ascii_case("ALL"))
    }

    /// Whether dropping `ALL` would take `NET_BIND_SERVICE` away, unasked. An added name with the
    /// prefix `CAP_` does not keep it, since containerd ignores such a name.
    pub fn would_lose_bind_service(self) -> bool {
        self.drops_all_at().is_none()
            && !self.dropped().iter().any(|name| is_capability(name, NET_BIND_SERVICE))
            && !self.added().any(|name| name.eq_ignore_ascii_case(NET_BIND_SERVICE))
    }

    /// Whether it is privileged or adds `SYS_ADMIN`. Either lets it undo any other restriction.
    pub fn is_all_powerful(self) -> bool {
        self.context().is_some_and(|context| context.privileged == Some(true))
            || self.added().any(|name| is_capability(name, "SYS_ADMIN"))
    }

    /// Whether it shares mounts with the node, which only a privileged container may.
    pub fn has_bidirectional_mount(self) -> bool {
        self.mounts().is_some_and(|mounts| mounts.iter().any(Mount::is_bidirectional))
    }

    /// `None` if they cannot be read.
    pub fn mounts(self) -> Option<List<Mount<'p>>> {
        decode::parse(self.spec.volume_mounts.map_or("null", RawValue::get)).ok()
    }

    /// Orders the containers of one pod as [`PodSpec::all_containers`] does.
    pub fn position(&self) -> (Place, usize) {
        (self.place, self.index)
    }

    /// The way from a pod to one of its containers, or else to its spec.
    pub fn steps(container: Option<Self>) -> impl Iterator<Item = Step<&'static str>> {
        let own = container.map(|it| [Step::Key(it.place.list_key()), Step::Index(it.index)]);
        [Step::Key("spec")].into_iter().chain(own.into_iter().flatten())
    }
}

impl Mount<'_> {
    fn is_bidirectional(&self) -> bool {
        *self.mount_propagation == *"Bidirectional"
    }
}

impl<'p> Pod<'p> {
    /// Reads a Pod, which unlike a template must have a spec.
    pub fn with_spec(json: &'p str) -> Result<Self, FieldError> {
        let pod: Self = decode::parse(json)?;
        if pod.spec.is_some() { Ok(pod) } else { Err(FieldError::missing("spec")) }
    }

    /// A template need not have a spec, and its annotations count all the same.
    pub fn spec(&self) -> &PodSpec<'p> {
        static EMPTY: LazyLock<PodSpec<'static>> = LazyLock::new(PodSpec::default);
        self.spec.as_deref().unwrap_or_else(|| &EMPTY)
    }

    /// Whether a legacy annotation asks for another seccomp profile than the runtime's default. The
    /// API server refuses a field that disagrees with its annotation.
    pub fn has_custom_seccomp_annotation(&'p self) -> bool {
        self.profile_annotations().iter().any(|(key, value)| {
            !key.starts_with(APPARMOR_PREFIX)
                && !matches!(&**value, "runtime/default" | "docker/default")
        })
    }

    /// The legacy AppArmor and seccomp annotations.
    pub fn profile_annotations(&'p self) -> &'p [(Text<'p>, Text<'p>)] {
        &self.metadata.annotations.profiles
    }

    pub fn is_mirror(&self) -> bool {
        self.metadata.annotations.is_mirror
    }
}

impl<'p> PodSpec<'p> {
    /// Every container, in the order in which Kubernetes names them.
    pub fn all_containers(&'p self) -> impl Iterator<Item = Container<'p>> {
        Place::OF_CONTAINERS.into_iter().flat_map(|place| self.containers_in(place))
    }

    pub fn containers_in(&'p self, place: Place) -> impl Iterator<Item = Container<'p>> {
        let list = self.list(place).iter().enumerate();
        list.map(move |(index, spec)| Container { place, index, spec })
    }

    pub fn list(&self, place: Place) -> &[ContainerSpec<'p>] {
        match place {
            Place::Init => &self.init_containers,
            Place::Ephemeral => &self.ephemeral_containers,
            Place::Pod | Place::Regular => &self.containers,
        }
    }

    /// The security contexts of the containers that have one.
    pub fn container_contexts(&'p self) -> impl Iterator<Item = Context<'p>> {
        self.all_containers().filter_map(|it| Some((Some(it), it.context()?)))
    }

    /// The pod's security context, then the containers'.
    pub fn contexts(&'p self) -> impl Iterator<Item = Context<'p>> {
        let of_pod = self.security_context.as_deref().map(|context| (None, context));
        of_pod.into_iter().chain(self.container_contexts())
    }

    /// A field that a container has from its own security context, or else from the pod's.
    pub fn inherited<T>(
        &self,
        container: Container<'_>,
        field: fn(&SecurityContext<'_>) -> Option<T>,
    ) -> Option<T> {
        container.context().and_then(field).or_else(|| field(self.security_context.as_deref()?))
    }

    /// Whether every mount of a volume is read-only. A bidirectional one never is, since what the
    /// container mounts on top of it appears on the node.
    pub fn only_reads(&'p self, volume: &str) -> bool {
        let writable = self.writable_volumes.get_or_init(|| {
            let mut names = Vec::new();
            for container in self.all_containers() {
                let mounts = container.mounts()?;
                let writable =
                    mounts.iter().filter(|it| it.read_only != Some(true) || it.is_bidirectional());
                names.extend(writable.map(|it| it.name.to_string()));
            }
            Some(distinct(names))
        });
        writable.as_ref().is_some_and(|it| it.binary_search_by_key(&volume, |name| name).is_err())
    }

    pub fn shares_processes(&self) -> bool {
        self.share_process_namespace.is_some_and(|flag| flag.get() != "false")
    }

    pub fn is_windows(&self) -> bool {
        self.os.as_ref().is_some_and(|os| *os.name == *"windows")
    }

    pub fn has_user_namespace(&self) -> bool {
        self.host_users == Some(false)
    }
}

#[derive(Debug, Default)]
struct Annotations<'a> {
    profiles: Vec<(Text<'a>, Text<'a>)>,
    /// Whether it is the API server's copy of a static pod.
    is_mirror: bool,
}

impl<'de: 'a, 'a> Entries<'de> for Annotations<'a> {
    fn entry<A: MapAccess<'de>>(&mut self, key: Text<'de>, map: &mut A) -> Result<(), A::Error> {
        self.is_mirror |= *key == *"kubernetes.io/config.mirror";
        let names_container = key.starts_with(APPARMOR_PREFIX) || key.starts_with(SECCOMP_PREFIX);
        if !names_container && *key != *SECCOMP_POD_KEY {
            return skip_value(map);
        }
        self.profiles.push((key, map.next_value()?));
        Ok(())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Annotations<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_object(deserializer)
    }
}
