terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}

variable "name" {}
variable "machine" {}
variable "health_check" {}

resource "google_compute_instance_template" "this" {
  name_prefix             = "${var.name}-"
  machine_type            = var.machine
  labels                  = { tier = var.name }
  metadata_startup_script = "#!/bin/sh\necho $${HOME} > /tmp/${var.name}\n"
  disk {
    source_image = "projects/demo-project/global/images/app-v1"
  }
  network_interface {
    network = "default"
    access_config {}
  }
}

resource "google_compute_instance_group_manager" "this" {
  name               = var.name
  base_instance_name = var.name
  target_size        = 2
  version {
    instance_template = google_compute_instance_template.this.self_link_unique
  }
  auto_healing_policies {
    health_check      = var.health_check
    initial_delay_sec = 60
  }
}

output "group" { value = google_compute_instance_group_manager.this.id }
