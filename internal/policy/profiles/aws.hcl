limit "security_group" {
  types = ["aws_security_group_rule"]
  key   = self.security_group_id
}

limit "security_group" {
  types = ["aws:ec2/securityGroupRule:SecurityGroupRule"]
  key   = self.securityGroupId
}

find "iam" {
  types = [
    "aws_iam_group",
    "aws_iam_instance_profile",
    "aws_iam_role",
    "aws_iam_user",
    "aws:iam/group:Group",
    "aws:iam/instanceProfile:InstanceProfile",
    "aws:iam/role:Role",
    "aws:iam/user:User",
  ]
  id = self.name
}

find "role_policy" {
  types = ["aws_iam_role_policy", "aws:iam/rolePolicy:RolePolicy"]
  id    = "${self.role}:${self.name}"
}

find "role_policy_attachment" {
  types = ["aws_iam_role_policy_attachment"]
  id    = "${self.role}/${self.policy_arn}"
}

find "role_policy_attachment_pulumi" {
  types = ["aws:iam/rolePolicyAttachment:RolePolicyAttachment"]
  id    = "${self.role}/${self.policyArn}"
}

find "bucket" {
  types = ["aws_s3_bucket", "aws:s3/bucket:Bucket", "aws:s3/bucketV2:BucketV2"]
  id    = self.bucket
}

# From version 6 of the provider a resource has a region of its own, which goes after an @.
find "regional" {
  types = [
    "aws_cloudwatch_log_group",
    "aws_db_parameter_group",
    "aws_db_subnet_group",
    "aws_dynamodb_table",
    "aws_ecr_repository",
    "aws_eks_cluster",
    "aws_kms_alias",
    "aws_ssm_parameter",
    "aws:cloudwatch/logGroup:LogGroup",
    "aws:dynamodb/table:Table",
    "aws:ecr/repository:Repository",
    "aws:eks/cluster:Cluster",
    "aws:kms/alias:Alias",
    "aws:lambda/function:Function",
    "aws:rds/parameterGroup:ParameterGroup",
    "aws:rds/subnetGroup:SubnetGroup",
    "aws:ssm/parameter:Parameter",
  ]
  id = try("${self.name}@${self.region}", self.name)
}

find "function" {
  types = ["aws_lambda_function"]
  id    = try("${self.function_name}@${self.region}", self.function_name)
}

find "key_pair" {
  types = ["aws_key_pair"]
  id    = try("${self.key_name}@${self.region}", self.key_name)
}

find "key_pair_pulumi" {
  types = ["aws:ec2/keyPair:KeyPair"]
  id    = try("${self.keyName}@${self.region}", self.keyName)
}

find "database" {
  types = ["aws_db_instance", "aws:rds/instance:Instance"]
  id    = try("${self.identifier}@${self.region}", self.identifier)
}

find "database_cluster" {
  types = ["aws_rds_cluster"]
  id    = try("${self.cluster_identifier}@${self.region}", self.cluster_identifier)
}

find "database_cluster_pulumi" {
  types = ["aws:rds/cluster:Cluster"]
  id    = try("${self.clusterIdentifier}@${self.region}", self.clusterIdentifier)
}
