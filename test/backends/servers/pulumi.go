package servers

import (
	"slices"
	"strings"
)

// PulumiPrefix is the folder of the bucket in which ForPulumi keeps stacks.
const PulumiPrefix = "team/"

// ForPulumi gives the variables that make a bucket the backend of Pulumi programs.
func (s *Server) ForPulumi() []string {
	place := Bucket + "/" + PulumiPrefix
	vars := map[string][]string{
		"s3": {
			"PULUMI_BACKEND_URL=s3://" + place + "?region=us-east-1&s3ForcePathStyle=true&endpoint=" + s.URL,
			"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		},
		"gcs":     {"PULUMI_BACKEND_URL=gs://" + place, "GOOGLE_OAUTH_ACCESS_TOKEN=test"},
		"azurerm": {"PULUMI_BACKEND_URL=azblob://" + place + "?domain=" + strings.TrimPrefix(azureHost, azureAccount+"."), "AZURE_STORAGE_ACCOUNT=" + azureAccount, "AZURE_STORAGE_KEY=" + azureKey},
	}
	return slices.Concat(s.Env, vars[s.Type])
}
