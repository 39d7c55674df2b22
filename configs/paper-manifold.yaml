# Htike and Hogg (ICCVG 2014), for something that no pretrained detector knows.
# sightloop replay recordings/ --config configs/paper-manifold.yaml --source stills/labels.json --run runs/manifold

# Any names that the source's labels use.
classes: [person]

# The base is then HOG with a linear SVM, trained from the source images and kept in the run.
method: manifold

# published: the paper's method. geodesic: its rival. extended: the paper's with our additions, which are what gain.
manifold: extended
