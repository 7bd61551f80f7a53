Collections:
- Name: mmlt
  README: docs/results.md
Models:
- Name: best_r32_cifar10-lt
  In Collection: mmlt
  Metadata:
    Training Data: CIFAR-10-LT
    Epochs: 400
    Parameters: 464154
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10-LT
    Metrics:
      Top 1 Accuracy: 85.75
  Config: configs/best_r32_cifar10-lt.py
  Weights: zoo/best_r32_cifar10-lt.pth
- Name: open-sampling-cheap_r32_cifar10-lt
  In Collection: mmlt
  Metadata:
    Training Data: CIFAR-10-LT
    Epochs: 170
    Parameters: 464154
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10-LT
    Metrics:
      Top 1 Accuracy: 78.77
  Config: configs/open-sampling-cheap_r32_cifar10-lt.py
  Weights: zoo/open-sampling-cheap_r32_cifar10-lt.pth
- Name: open-sampling_r32_cifar10-lt
  In Collection: mmlt
  Metadata:
    Training Data: CIFAR-10-LT
    Epochs: 200
    Parameters: 464154
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10-LT
    Metrics:
      Top 1 Accuracy: 74.58
  Config: configs/open-sampling_r32_cifar10-lt.py
  Weights: zoo/open-sampling_r32_cifar10-lt.pth
- Name: tde_r32_cifar10-lt
  In Collection: mmlt
  Metadata:
    Training Data: CIFAR-10-LT
    Epochs: 200
    Parameters: 538768
  Results:
  - Task: Image Classification
    Dataset: CIFAR-10-LT
    Metrics:
      Top 1 Accuracy: 80.52
  Config: configs/tde_r32_cifar10-lt.py
  Weights: zoo/tde_r32_cifar10-lt.pth
- Name: best_r32_cifar100-lt
  In Collection: mmlt
  Metadata:
    Training Data: CIFAR-100-LT
    Epochs: 400
    Parameters: 470004
  Results:
  - Task: Image Classification
    Dataset: CIFAR-100-LT
    Metrics:
      Top 1 Accuracy: 52.19
  Config: configs/best_r32_cifar100-lt.py
  Weights: zoo/best_r32_cifar100-lt.pth
