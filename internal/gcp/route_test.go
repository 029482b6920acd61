package gcp

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"drover/internal/job"
	"drover/internal/plan"
)

// discovery is a part of the document in which Google describes an API.
type discovery struct {
	ServicePath string
	Resources   map[string]discovery
	Methods     map[string]apiMethod
}

type apiMethod struct {
	FlatPath, HTTPMethod string
	Parameters           map[string]struct {
		Location string
		Required bool
	}
}

var placeholder = regexp.MustCompile(`\{[^}]+\}`)

// find returns the method that takes a request, or nil.
func (d discovery) find(request *http.Request, path string) *apiMethod {
	for _, method := range d.Methods {
		pattern := "^" + placeholder.ReplaceAllString(method.FlatPath, "[^/:]+") + "$"
		if method.HTTPMethod == request.Method && strings.Count(method.FlatPath, "/") == strings.Count(path, "/") && regexp.MustCompile(pattern).MatchString(path) {
			return &method
		}
	}
	for _, resource := range d.Resources {
		if method := resource.find(request, path); method != nil {
			return method
		}
	}
	return nil
}

func readDiscovery(t *testing.T) map[api]discovery {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	if err != nil {
		t.Fatal(err)
	}
	documents := map[api]discovery{}
	for api, name := range map[api]string{computeAPI: "compute", containerAPI: "container", iamAPI: "iam"} {
		var document discovery
		text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), name, "v1", name+"-api.json"))
		if err != nil || json.Unmarshal(text, &document) != nil {
			t.Fatalf("%s: %v", name, err)
		}
		documents[api] = document
	}
	return documents
}

func TestEveryCallIsSentAsGoogleDescribesIt(t *testing.T) {
	const zone, region = "us-central1-a", "us-central1"
	edits := []job.Verb{job.Insert, job.Delete, job.Patch}
	labelled := []job.Verb{job.Insert, job.Delete, job.Update, job.SetLabels, job.AddResourcePolicies, job.RemoveResourcePolicies}
	documents := readDiscovery(t)
	client, google := answering(t, func(int) (int, string) { return http.StatusOK, `{"name": "op", "uniqueId": "1"}` })
	for collection, takes := range map[plan.Collection]struct {
		locations []string
		verbs     []job.Verb
	}{
		plan.Templates:        {[]string{"", region}, edits[:2]},
		plan.HealthChecks:     {[]string{"", region}, edits},
		plan.BackendServices:  {[]string{"", region}, edits[2:]},
		plan.Autoscalers:      {[]string{zone, region}, edits},
		plan.ResourcePolicies: {[]string{region}, edits},
		plan.ServiceAccounts:  {[]string{""}, edits},
		plan.InstanceGroups:   {[]string{zone}, []job.Verb{job.Insert, job.Delete, job.AddInstances, job.SetNamedPorts}},
		plan.Disks:            {[]string{zone, region}, append(labelled, job.Resize)},
		plan.Groups: {[]string{zone, region}, append(edits, job.Resize, job.SetNamedPorts, job.ApplyUpdates, job.RecreateInstances, job.DeleteInstances,
			job.InsertResizeRequest, job.CancelResizeRequest)},
		plan.NodePools: {[]string{zone}, []job.Verb{job.Insert, job.Delete, job.Update, job.SetSize, job.SetAutoscaling, job.SetManagement,
			job.CancelOperation, job.RollBackUpgrade}},
		plan.Instances: {[]string{zone}, append(labelled, job.StartVM, job.StopVM, job.SetMetadata, job.SetTags, job.SetScheduling, job.SetDeletionProtection,
			job.SetIAMPolicy, job.AttachDisk, job.DetachDisk, job.SetDiskAutoDelete, job.AddAccessConfig, job.DeleteAccessConfig, job.UpdateNetworkInterface)},
	} {
		for _, location := range takes.locations {
			for _, verb := range takes.verbs {
				call := job.Call{Verb: verb, Params: job.Params{Operation: "op", ResizeRequest: "r"},
					Target: plan.Link{Project: "p", Location: location, Collection: collection, Cluster: "c", Name: "web?#"}}
				google.requests = nil
				if _, err := client.Send(t.Context(), call, "id"); err != nil {
					t.Fatal(err)
				}
				wantDescribed(t, documents[apiOf(call.Target)], google.requests[0])
			}
		}
	}
}

func wantDescribed(t *testing.T, document discovery, sent *http.Request) {
	t.Helper()
	method := document.find(sent, strings.TrimPrefix(sent.URL.Path, "/"+document.ServicePath))
	if method == nil {
		t.Errorf("Google has no %s %s", sent.Method, sent.URL)
		return
	}
	for name, parameter := range method.Parameters {
		if parameter.Location == "query" && (parameter.Required || name == "requestId") && !sent.URL.Query().Has(name) {
			t.Errorf("%s %s lacks %s", sent.Method, sent.URL, name)
		}
	}
	for name := range sent.URL.Query() {
		if method.Parameters[name].Location != "query" {
			t.Errorf("%s %s takes no %s", sent.Method, sent.URL, name)
		}
	}
}

func TestChangesAndReadsAskForOneVersionOfTheAPI(t *testing.T) {
	client, google := answering(t, func(int) (int, string) { return http.StatusOK, `{"name": "web"}` })
	_, readErr := client.Group(t.Context(), web)
	_, sendErr := client.Send(t.Context(), job.Call{Verb: job.Delete, Target: web}, "id")
	read := strings.Join(google.requests[0].Header["x-goog-api-version"], "") //nolint:staticcheck // Google's client spells it so
	sent := google.requests[1].Header.Get("X-Goog-Api-Version")
	if readErr != nil || sendErr != nil || read != sent {
		t.Errorf("read with %q (%v), sent with %q (%v): update computeVersion", read, readErr, sent, sendErr)
	}
}
