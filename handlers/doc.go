// Package handlers answers requests for the pages of plans, jobs and rollouts, and holds what all handlers share: the
// adapter that turns an error into an answer, rendering, and event streams.
//
// A handler parses, calls a use case, renders a component, and returns any error.
//
// # Pages that show the cloud
//
// Every reading has a time at which it goes stale. A page carries that time in views.Expiry, so it warns even if the
// server has gone.
//
// A page is either live, with a stream of drawings, or wrapped in [Rereading], which has the browser fetch it again. That
// never replaces a form's hidden fields unasked, so a token stays tied to the steps that the user read.
//
// # Forms
//
// Every form that posts holds views.Once, the key of its page. actingOnce in package web runs the first request with
// that key and those entries to its end, and gives a repeat the same answer for ten minutes. Answers stay in one server's
// memory, since one may hold a token's secret. A repeat that reaches another server still joins the first job, through
// provision's Submit.
//
// A change to the cloud is confirmed beside its preview, with views.ConsentFields. Any other removal uses
// views.ConfirmPage.
package handlers
