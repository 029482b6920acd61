package gcp

import (
	"net/http"
	"net/url"
	"testing"

	"drover/internal/job"
	"drover/internal/plan"
)

func TestRouteShownIsTheRouteSent(t *testing.T) {
	verbs := []job.Verb{job.Insert, job.Delete, job.Patch, job.Update, job.Resize, job.SetNamedPorts, job.ApplyUpdates,
		job.RecreateInstances, job.DeleteInstances, job.AddInstances, job.StartVM, job.StopVM, job.SetLabels, job.SetMetadata,
		job.SetTags, job.SetScheduling, job.SetDeletionProtection, job.AttachDisk, job.DetachDisk, job.SetDiskAutoDelete,
		job.AddResourcePolicies, job.RemoveResourcePolicies, job.AddAccessConfig, job.DeleteAccessConfig, job.UpdateNetworkInterface,
		job.SetSize, job.SetAutoscaling, job.SetManagement, job.CancelUpgrade, job.RollBackUpgrade}
	const zone, region = "us-central1-a", "us-central1"
	places := map[plan.Collection][]string{
		plan.Templates: {"", region}, plan.HealthChecks: {"", region}, plan.Groups: {zone, region}, plan.Autoscalers: {zone, region},
		plan.Disks: {zone, region}, plan.Instances: {zone}, plan.InstanceGroups: {zone}, plan.ResourcePolicies: {region},
		plan.NodePools: {zone}, plan.ServiceAccounts: {""},
	}
	calls := []job.Call{{Verb: job.SetIAMPolicy, Target: plan.Link{Project: "p", Location: zone, Collection: plan.Instances, Name: "web"}}}
	for collection, locations := range places {
		for _, location := range locations {
			for _, verb := range verbs {
				calls = append(calls, job.Call{Verb: verb, Size: 3, Interface: "nic0", Part: "a part", On: true,
					Target: plan.Link{Project: "p", Location: location, Collection: collection, Cluster: "c", Name: "web"}})
			}
		}
	}
	client, google := answering(t, func(int) (int, string) { return http.StatusOK, "{}" })
	seen := map[job.Verb]bool{}
	for _, call := range calls {
		google.requests = nil
		if _, _ = client.Send(t.Context(), call, "id"); len(google.requests) == 0 {
			continue // this kind of resource has no such method
		}
		seen[call.Verb] = true
		sent := google.requests[0]
		query := sent.URL.Query()
		for _, clients := range []string{"requestId", "$alt", "alt", "prettyPrint"} {
			query.Del(clients)
		}
		method, address := call.Route()
		if shown, err := url.Parse(address); err != nil || method != sent.Method || shown.Path != sent.URL.Path || shown.RawQuery != query.Encode() {
			t.Errorf("shown %s %s, sent %s %s", method, address, sent.Method, sent.URL)
		}
	}
	for _, verb := range verbs {
		if !seen[verb] {
			t.Errorf("%s was never sent", verb)
		}
	}
}
