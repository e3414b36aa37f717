# CloudFormation: the bucket and the two instance profiles that cluster.yaml names.
AWSTemplateFormatVersion: "2010-09-09"
Resources:
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    Properties:
      BucketName: {Fn::Sub: "dialsweep-${AWS::AccountId}"}
  UseBucket:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:ListBucket, s3:GetBucketLocation]
            Resource: {Fn::GetAtt: [Bucket, Arn]}
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload]
            Resource: {Fn::Sub: "${Bucket.Arn}/*"}
  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [{Ref: UseBucket}]
  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [{Ref: UseBucket}, arn:aws:iam::aws:policy/AmazonEC2FullAccess]
      Policies:
        - PolicyName: start-workers
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: iam:PassRole, Resource: {Fn::GetAtt: [WorkerRole, Arn]}}
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: arn:aws:ssm:*::parameter/aws/service/deeplearning/*
  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: dialsweep-head, Roles: [{Ref: HeadRole}]}
  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: dialsweep-worker, Roles: [{Ref: WorkerRole}]}
Outputs:
  Storage:
    Value: {Fn::Sub: "s3://${Bucket}"}
