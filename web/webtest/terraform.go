package webtest

import "fmt"

// TerraformState returns what terraform show -json would print for a group that a sandbox.GroupSpec of the same name
// and size makes, and for a bucket, which Drover does not manage.
func TerraformState(name string, size int) string {
	return fmt.Sprintf(`{"format_version": "1.0", "terraform_version": "1.11.5", "values": {"root_module": {"resources": [
  {"address": "google_storage_bucket.assets", "mode": "managed", "type": "google_storage_bucket", "name": "assets", "values": {}},
  {"address": "google_compute_instance_template.this", "mode": "managed", "type": "google_compute_instance_template", "name": "this", "values": {
    "id": "projects/demo-project/global/instanceTemplates/%[1]s", "name": %[1]q, "project": "demo-project", "machine_type": "e2-small",
    "disk": [{"auto_delete": true, "source_image": "projects/demo-project/global/images/app-v1", "disk_type": "pd-balanced"}],
    "network_interface": [{"subnetwork": "projects/demo-project/regions/us-central1/subnetworks/default"}],
    "partner_metadata": {"example.com": "{}"}}},
  {"address": "google_compute_instance_group_manager.this", "mode": "managed", "type": "google_compute_instance_group_manager", "name": "this", "values": {
    "id": "projects/demo-project/zones/us-central1-a/instanceGroupManagers/%[1]s", "name": %[1]q, "base_instance_name": %[1]q,
    "project": "demo-project", "zone": "us-central1-a", "target_size": %[2]d,
    "version": [{"instance_template": "projects/demo-project/global/instanceTemplates/%[1]s"}]}}
]}}}`, name, size)
}
