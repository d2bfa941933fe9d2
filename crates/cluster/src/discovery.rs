//! Asks a cluster which kinds it serves.

use kube::Client;
use kube::discovery::{self, ApiCapabilities, ApiResource};
use kube::error::DiscoveryError;

use crate::error::Error;

/// Each kind of an API group at its most stable version, which need not be the group's preferred
/// one. The list is empty if the cluster does not have the group.
pub async fn served_kinds(
    client: &Client,
    group: &str,
) -> Result<Vec<(ApiResource, ApiCapabilities)>, Error> {
    match discovery::group(client, group).await {
        Err(kube::Error::Discovery(DiscoveryError::MissingApiGroup(_))) => Ok(Vec::new()),
        group => Ok(group?.resources_by_stability()),
    }
}
