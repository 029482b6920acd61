package gcp_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"drover/internal/gcp"
	"drover/internal/sandbox"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// explained returns a line for each fault of a connection.
func explained(c gcp.Connection) string {
	var lines []string
	for _, fault := range c.Faults() {
		cause, command := gcp.Explain(fault, c.Project)
		lines = append(lines, fmt.Sprintf("%s: %s %v $ %s;", gcp.ClassOf(fault), cause, fault, command))
	}
	return strings.Join(lines, "\n")
}

func wantOneFault(t *testing.T, c gcp.Connection, words ...string) {
	t.Helper()
	for _, word := range words {
		if got := explained(c); len(c.Faults()) != 1 || !strings.Contains(got, word) {
			t.Errorf("want one fault, with %q; got:\n%s", word, got)
		}
	}
}

func TestConnectionNamesTheRealCause(t *testing.T) {
	for name, c := range map[string]struct {
		fault sandbox.Fault
		want  []string
	}{
		"billing":   {sandbox.BillingDisabled(), []string{"billing: Billing is off in demo-project.", "$ gcloud billing projects link demo-project "}},
		"perimeter": {sandbox.ServicePerimeter(), []string{"perimeter: A VPC Service Controls", "4Zk1sandbox", "$ ;"}},
		"GKE":       {sandbox.ServiceDisabled("container"), []string{"$ gcloud services enable container.googleapis.com --project demo-project;"}},
		"IAM":       {sandbox.ServiceDisabled("iam"), []string{"$ gcloud services enable iam.googleapis.com --project demo-project;"}},
		"the caller's project": {sandbox.ServiceDisabledFor("cloudresourcemanager", "555"),
			[]string{"in project 555, which Drover's credentials", "cloudresourcemanager.googleapis.com --project 555;"}},
		"Compute Engine": {sandbox.APIDisabled(), []string{"$ gcloud services enable compute.googleapis.com --project demo-project;"}},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := must(sandbox.New(sandbox.Options{}))
			client := must(gcp.New(t.Context(), gcp.Options{Endpoint: "http://sandbox.invalid", Transport: cloud.Transport()}))
			must(0, cloud.Inject(c.fault))
			wantOneFault(t, client.Test(t.Context(), []string{sandbox.Project})[0], c.want...)
		})
	}
}

func TestAProjectKnownByNumberAloneIsNotGuessed(t *testing.T) {
	cloud := must(sandbox.New(sandbox.Options{}))
	client := must(gcp.New(t.Context(), gcp.Options{Endpoint: "http://sandbox.invalid", Transport: cloud.Transport()}))
	must(0, cloud.Inject(sandbox.ServiceDisabledFor("compute", "555")))
	must(0, cloud.Inject(sandbox.MissingPermission("resourcemanager.projects.get")))
	wantOneFault(t, client.Test(t.Context(), []string{sandbox.Project})[0], "which is either demo-project or", "--project 555;")
}

func TestConnectionTellsAWrongProjectFromASoundOne(t *testing.T) {
	client := must(gcp.New(t.Context(), gcp.Options{Endpoint: "http://sandbox.invalid", Transport: must(sandbox.New(sandbox.Options{})).Transport()}))
	connections := client.Test(t.Context(), []string{sandbox.Project, "demo-projcet"})
	if faults := connections[0].Faults(); len(faults) > 0 || len(connections[0].Grants) != len(gcp.Features) {
		t.Errorf("a sound project has %v", faults)
	}
	wantOneFault(t, connections[1], "Google has no active project demo-projcet", "$ gcloud projects list;")
}

func TestConnectionGivesUpOnASilentGoogle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := roundTripper(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		})
		client, began := must(gcp.New(t.Context(), gcp.Options{Endpoint: "http://sandbox.invalid", Transport: silent})), time.Now()
		for _, c := range client.Test(t.Context(), strings.Split("abcdefghijklmnopqrst", "")) {
			wantOneFault(t, c, "unreachable", "did not answer within 8 s")
		}
		if took := time.Since(began); took >= 10*time.Second {
			t.Errorf("it took %s", took)
		}
	})
}
