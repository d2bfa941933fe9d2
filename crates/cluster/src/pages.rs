//! Lists objects page by page, so that memory does not grow with their number.

use std::collections::HashSet;
use std::hash::BuildHasher;

use kube::Client;
use kube::api::{ApiResource, DynamicObject, ListParams, Resource};
use kube::core::Request;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::Error;

/// As many as kubectl asks for.
const PAGE_SIZE: u32 = 500;
/// Five million objects, and over thirty times the pods that Kubernetes supports.
const MOST_PAGES: u32 = 10_000;
/// A selector can leave a page empty although more follow.
const MOST_EMPTY_PAGES_IN_A_ROW: u32 = 100;

/// The objects of one page, as JSON. Those of a built-in kind lack `apiVersion` and `kind`.
pub type Page = Vec<Box<RawValue>>;

/// A list that is being read.
pub struct Pages {
    client: Client,
    request: Request,
    /// The parameters of the next page. Absent after the last, and after an error.
    next: Option<ListParams>,
    is_metadata_only: bool,
    kind: String,
    count: u32,
    empty_in_a_row: u32,
    /// The hashes of the continue tokens and of the pages so far.
    seen: HashSet<u64>,
}

#[derive(Deserialize)]
struct List {
    #[serde(default)]
    kind: String,
    metadata: ListMetadata,
    /// Kubernetes 1.30 leaves this out of some empty lists.
    items: Option<Page>,
}

#[derive(Deserialize)]
struct ListMetadata {
    #[serde(default, rename = "continue")]
    token: String,
}

impl Pages {
    /// The objects of one namespace, or else of the whole cluster.
    pub fn new(client: &Client, resource: &ApiResource, namespace: Option<&str>) -> Self {
        Self {
            client: client.clone(),
            request: Request::new(DynamicObject::url_path(resource, namespace)),
            next: Some(ListParams::default().limit(PAGE_SIZE)),
            is_metadata_only: false,
            kind: resource.kind.clone(),
            count: 0,
            empty_in_a_row: 0,
            seen: HashSet::new(),
        }
    }

    /// Keeps only the objects that a label selector picks.
    pub fn labels(self, selector: &str) -> Self {
        Self { next: self.next.map(|parameters| parameters.labels(selector)), ..self }
    }

    /// Asks for nothing but each object's `metadata`.
    pub fn metadata_only(self) -> Self {
        Self { is_metadata_only: true, ..self }
    }

    /// The next page. After an error the list is incomplete, and there are no more.
    pub async fn next(&mut self) -> Option<Result<Page, Error>> {
        let mut parameters = self.next.take()?;
        let mut answer = self.fetch(&parameters).await;
        // When the list's snapshot has expired, the server offers to go on in a newer one.
        if let Err(kube::Error::Api(status)) = &answer
            && status.code == 410
            && let Some(token) = status.metadata.as_ref().and_then(|it| it.continue_.clone())
            && !token.is_empty()
        {
            parameters.continue_token = Some(token);
            answer = self.fetch(&parameters).await;
        }
        Some(answer.map_err(Error::from).and_then(|list| self.accept(list, parameters)))
    }

    /// Refuses what is not the next page of a list that will end.
    fn accept(&mut self, list: List, parameters: ListParams) -> Result<Page, Error> {
        let List { kind, metadata: ListMetadata { token }, items } = list;
        let listed = kind.strip_suffix("List");
        if items.is_none() && listed != Some(&self.kind) && listed != Some("PartialObjectMetadata")
        {
            return Err(Error::new("the API server's answer is not a list"));
        }
        let page = items.unwrap_or_default();
        self.count += 1;
        self.empty_in_a_row = if page.is_empty() { self.empty_in_a_row + 1 } else { 0 };
        // An object is in one page only, so the last one stands for them all.
        let fault = if !token.is_empty() && self.is_repeat(&token) {
            "repeated a continue token".into()
        } else if page.last().is_some_and(|object| self.is_repeat(object.get())) {
            "repeated a page".into()
        } else if token.is_empty() {
            return Ok(page);
        } else if self.empty_in_a_row == MOST_EMPTY_PAGES_IN_A_ROW {
            format!("sent {MOST_EMPTY_PAGES_IN_A_ROW} empty pages in a row")
        } else if self.count == MOST_PAGES {
            format!("sent {MOST_PAGES} pages")
        } else {
            self.next = Some(parameters.continue_token(&token));
            return Ok(page);
        };
        Err(Error::new(format!("the list does not end: the API server {fault}")))
    }

    fn is_repeat(&mut self, text: &str) -> bool {
        !self.seen.insert(self.seen.hasher().hash_one(text))
    }

    async fn fetch(&self, parameters: &ListParams) -> kube::Result<List> {
        let request = match self.is_metadata_only {
            true => self.request.list_metadata(parameters),
            false => self.request.list(parameters),
        };
        self.client.request(request.map_err(kube::Error::BuildRequest)?).await
    }
}
