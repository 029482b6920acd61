package gcp_test

import (
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"drover/internal/gcp"
)

var update = flag.Bool("update", false, "write docs/drover-role.yaml")

func TestRoleInTheDocsIsThatOfTheFeatures(t *testing.T) {
	const path = "../../docs/drover-role.yaml"
	if *update {
		if err := os.WriteFile(path, []byte(gcp.Role()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	written, err := os.ReadFile(path)
	if err != nil || string(written) != gcp.Role() {
		t.Fatalf("%s is out of date (%v); run: go test ./internal/gcp -run TestRole -update", path, err)
	}
	var role struct {
		Permissions []string `yaml:"includedPermissions"`
	}
	if err := yaml.Load(written, &role); err != nil || len(role.Permissions) == 0 {
		t.Fatalf("the role cannot be read: %v", err)
	}
	seen := map[string]bool{}
	for _, permission := range role.Permissions {
		if seen[permission] || strings.Count(permission, ".") != 2 {
			t.Errorf("%q is malformed or listed twice", permission)
		}
		seen[permission] = true
	}
}

func TestCallerIsReadFromTheCredentials(t *testing.T) {
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Metadata-Flavor", "Google")
		if strings.HasSuffix(r.URL.Path, "/service-accounts/default/email") {
			_, _ = w.Write([]byte("vm@ops.iam.gserviceaccount.com"))
		}
	}))
	defer metadata.Close()
	t.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String())
	t.Setenv("HOME", t.TempDir())
	const actsAs = "drover@shop.iam.gserviceaccount.com"
	client, err := gcp.New(t.Context(), gcp.Options{Impersonate: map[string]string{"shop": actsAs}})
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]gcp.Caller{
		`{"type": "service_account", "client_email": "key@ops.iam.gserviceaccount.com"}`: {Source: "A service account's key file", Account: "key@ops.iam.gserviceaccount.com"},
		`{"type": "authorized_user"}`: {Source: "A person's gcloud sign-in"},
		"not JSON":                    {},
		"":                            {Source: "The metadata server", Account: "vm@ops.iam.gserviceaccount.com"},
	} {
		path := ""
		if file != "" {
			path = filepath.Join(t.TempDir(), "key.json")
			if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", path)
		if want.ActsAs = actsAs; client.Caller(t.Context(), "shop") != want {
			t.Errorf("with %q: got %+v", file, client.Caller(t.Context(), "shop"))
		}
	}
}
