package gcp_test

import (
	"flag"
	"os"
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
