terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}

variable "project" { default = "demo-project" }

provider "google" {
  project = var.project
  zone    = "us-central1-a"
}

resource "terraform_data" "release" {}

resource "google_compute_health_check" "shared" {
  name = "shop"
  http_health_check {
    port = 8080
  }
}

module "tier" {
  source       = "./tier"
  for_each     = { front = "e2-small", back = "e2-medium" }
  name         = each.key
  machine      = each.value
  health_check = google_compute_health_check.shared.id
}

resource "google_compute_autoscaler" "front" {
  name   = "front"
  target = module.tier["front"].group
  autoscaling_policy {
    min_replicas = 2
    max_replicas = 4
  }
}

resource "google_compute_disk" "ledger" {
  name = "ledger"
  type = "pd-ssd"
  size = 20
}

resource "google_compute_instance" "books" {
  name         = "books"
  machine_type = "e2-small"
  description  = "Release ${terraform_data.release.id}"
  boot_disk {
    initialize_params {
      image = "projects/demo-project/global/images/app-v1"
    }
  }
  attached_disk {
    source      = google_compute_disk.ledger.id
    device_name = "ledger"
  }
  network_interface {
    network = "default"
  }
}
