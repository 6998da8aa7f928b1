resource "terraform_data" "alarm" {
  for_each = toset(["api", "web"])

  input = "https://${each.key}.example.com/health"
}
