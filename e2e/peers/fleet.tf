# Imports groups that exist, each with the template of its name, so that there is a state to refresh.
variable "zones" { type = map(string) }

import {
  for_each = var.zones
  to       = google_compute_instance_template.fleet[each.key]
  id       = "projects/demo-project/global/instanceTemplates/${each.key}"
}

import {
  for_each = var.zones
  to       = google_compute_instance_group_manager.fleet[each.key]
  id       = "projects/demo-project/zones/${each.value}/instanceGroupManagers/${each.key}"
}

resource "google_compute_instance_template" "fleet" {
  for_each     = var.zones
  name         = each.key
  machine_type = "e2-small"

  disk {
    source_image = "projects/demo-project/global/images/app-v1"
  }

  lifecycle {
    ignore_changes = all
  }
}

resource "google_compute_instance_group_manager" "fleet" {
  for_each           = var.zones
  name               = each.key
  base_instance_name = each.key
  zone               = each.value

  version {
    instance_template = "projects/demo-project/global/instanceTemplates/${each.key}"
  }

  lifecycle {
    ignore_changes = all
  }
}
