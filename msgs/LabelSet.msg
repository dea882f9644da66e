# Defines the class ids in clouds and label images. Id 0 is unlabeled.
string name
LabelClass[] classes
