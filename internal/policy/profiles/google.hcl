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
