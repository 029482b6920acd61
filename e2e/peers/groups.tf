variable "name" { default = "tofu" }
variable "machine" { default = "e2-small" }
variable "size" { default = 2 }
variable "port" { default = 80 }
variable "regional" { default = true }

resource "google_compute_instance_template" "this" {
  name_prefix  = "${var.name}-"
  machine_type = var.machine

  disk {
    source_image = "projects/demo-project/global/images/app-v1"
    disk_type    = "pd-balanced"
  }

  network_interface {
    network = "default"
  }

  lifecycle {
    create_before_destroy = true
  }
}

resource "google_compute_instance_group_manager" "this" {
  name               = "${var.name}-zonal"
  base_instance_name = var.name
  zone               = "us-central1-a"
  target_size        = var.size
  wait_for_instances = true

  version {
    instance_template = google_compute_instance_template.this.id
  }

  named_port {
    name = "http"
    port = var.port
  }
}

resource "google_compute_region_instance_group_manager" "this" {
  count              = var.regional ? 1 : 0
  name               = "${var.name}-regional"
  base_instance_name = var.name
  region             = "us-central1"
  target_size        = var.size
  wait_for_instances = true

  version {
    instance_template = google_compute_instance_template.this.id
  }

  update_policy {
    type                  = "PROACTIVE"
    minimal_action        = "REPLACE"
    max_surge_fixed       = 3
    max_unavailable_fixed = 0
  }
}
