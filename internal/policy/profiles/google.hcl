limit "project_iam" {
  types = ["google_project_iam_*", "gcp:projects/iAM*"]
  key   = trimprefix(coalesce(try(self.project, null), try(provider.project, null), "default"), "projects/")
}

# A user's project is often not known until the user exists, and a key must be the
# same before and after; so instances of one name share a key across projects.
limit "sql_instance" {
  types = ["google_sql_user", "gcp:sql/user:User"]
  key   = self.instance
}

find "bucket" {
  types = ["google_storage_bucket", "gcp:storage/bucket:Bucket"]
  id    = self.name
}

find "network" {
  types = ["google_compute_network", "gcp:compute/network:Network"]
  id    = "projects/${coalesce(try(self.project, null), try(provider.project, null))}/global/networks/${self.name}"
}

find "firewall" {
  types = ["google_compute_firewall", "gcp:compute/firewall:Firewall"]
  id    = "projects/${coalesce(try(self.project, null), try(provider.project, null))}/global/firewalls/${self.name}"
}

find "subnetwork" {
  types = ["google_compute_subnetwork", "gcp:compute/subnetwork:Subnetwork"]
  id    = "projects/${coalesce(try(self.project, null), try(provider.project, null))}/regions/${self.region}/subnetworks/${self.name}"
}

find "instance" {
  types = ["google_compute_instance", "gcp:compute/instance:Instance"]
  id    = "projects/${coalesce(try(self.project, null), try(provider.project, null))}/zones/${self.zone}/instances/${self.name}"
}

find "topic" {
  types = ["google_pubsub_topic", "gcp:pubsub/topic:Topic"]
  id    = "projects/${coalesce(try(self.project, null), try(provider.project, null))}/topics/${self.name}"
}

find "subscription" {
  types = ["google_pubsub_subscription", "gcp:pubsub/subscription:Subscription"]
  id    = "projects/${coalesce(try(self.project, null), try(provider.project, null))}/subscriptions/${self.name}"
}
