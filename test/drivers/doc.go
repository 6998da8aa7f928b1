// Package drivers tests Flotilla under the tools that drive OpenTofu's binary: the real
// Terragrunt, the library terraform-exec, and the commands and patterns of Atlantis.
package drivers
