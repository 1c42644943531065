BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'studyrun');
INSERT INTO "studies" VALUES(2,'mi/baselines');
INSERT INTO "studies" VALUES(3,'cmi/grid');
INSERT INTO "studies" VALUES(4,'mi/search');
INSERT INTO "studies" VALUES(5,'mi/confirmation after 2');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MINIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MINIMIZE',2,0);
INSERT INTO "study_directions" VALUES(3,'MINIMIZE',3,0);
INSERT INTO "study_directions" VALUES(4,'MINIMIZE',4,0);
INSERT INTO "study_directions" VALUES(5,'MINIMIZE',4,1);
INSERT INTO "study_directions" VALUES(6,'MINIMIZE',5,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'format_version','2');
INSERT INTO "study_user_attributes" VALUES(2,1,'id','"76993cca8d4746ec94a71cbc02f5b149"');
INSERT INTO "study_user_attributes" VALUES(3,1,'meaning','{"objectives": ["error", "cost"], "seed": 3, "budget": {"replicates": 2, "confirmation_replicates": 2, "finalists": 1}, "regime": {"mi": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "sigma": 1.0, "samples": 100, "search": {"noise": [0.3, 0.5]}, "confirm": {"noise": [0.2]}, "space": {"variant": ["mine", "smile"], "clip": {"low": 1.0, "high": 5.0, "log": false}}}}, "grid": {"cmi": {"task": ["gaussian-mean"], "quantity": ["cmi"], "n": [3], "noise": [0.2], "sigma": [1.0], "samples": [100], "recipes": {"paper": {"method": "neural", "variant": "mine", "batch_fraction": 0.1, "contexts": 5, "shuffle": "permutation", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "holdout", "patience": 10, "max_epochs": 1000, "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "precision": "mixed"}, "smile": {"method": "neural", "variant": "smile", "clip": 2.0, "batch_fraction": 0.1, "contexts": 5, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1, "precision": "mixed"}}, "replicates": 2}}}');
INSERT INTO "study_user_attributes" VALUES(4,1,'files','{}');
INSERT INTO "study_user_attributes" VALUES(5,1,'study','{"name": "tiny", "title": "A tiny stored study", "description": "", "report": "standard", "source": "title = \"A tiny stored study\"\nseed = 3\nobjectives = [\"error\", \"cost\"]\n\n[budget]\ntrials = 2\nreplicates = 2\nconfirmation_replicates = 2\nfinalists = 1\n\n[[regime]]\nname = \"mi\"\ntask = \"gaussian-mean\"\nquantity = \"mi\"\nn = 3\nsamples = 100\nsearch = { noise = [0.3, 0.5] }\nconfirm = { noise = [0.2] }\nspace = { variant = [\"mine\", \"smile\"], clip = { low = 1, high = 5 } }\n\n[[grid]]\nname = \"cmi\"\ntask = \"gaussian-mean\"\nquantity = \"cmi\"\nn = 3\nnoise = 0.2\nsamples = 100\nrecipes = [\"paper\", \"smile\"]\n", "most_replicates": null, "trials": 2, "path": "tiny.toml"}');
INSERT INTO "study_user_attributes" VALUES(6,1,'finished','true');
INSERT INTO "study_user_attributes" VALUES(7,1,'software','[{"studyrun": "0.2.0", "python": "3.11.7", "ray": "2.61.0", "optuna": "5.1.0", "mlflow": "3.19.0", "numpy": "2.4.6"}]');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,5,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["mine", "smile"]}}');
INSERT INTO "trial_params" VALUES(2,6,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["mine", "smile"]}}');
INSERT INTO "trial_params" VALUES(3,6,'clip',3.62195404188887337681e+00,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 1.0, "high": 5.0, "log": false}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'job','{"group": "mi", "stage": "search", "label": "paper", "recipe": {"method": "neural", "variant": "mine", "batch_fraction": 0.1, "shuffle": "permutation", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "holdout", "patience": 10, "max_epochs": 1000, "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(2,2,'job','{"group": "cmi", "stage": "grid", "label": "smile", "recipe": {"method": "neural", "variant": "smile", "clip": 2.0, "batch_fraction": 0.1, "contexts": 5, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1, "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "cmi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(3,3,'job','{"group": "mi", "stage": "search", "label": "paper-honest", "recipe": {"method": "neural", "variant": "mine", "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1, "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(4,1,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.6849981051673395, 1.0761356799177406], "epochs": [28.0, 34.0], "fit_seconds": 0.5102189950011962, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.6804876926883481, 0.3997782827694314], "epochs": [26.0, 20.0], "fit_seconds": 0.3887967100017704, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.9030050930014113, "place": {"host": "host", "pid": 24929, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910580.1898525}');
INSERT INTO "trial_user_attributes" VALUES(5,4,'job','{"group": "cmi", "stage": "grid", "label": "paper", "recipe": {"method": "neural", "variant": "mine", "batch_fraction": 0.1, "contexts": 5, "shuffle": "permutation", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "holdout", "patience": 10, "max_epochs": 1000, "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "cmi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(6,2,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "cmi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.6788528118655973, "pmi_variance": 0.5163960576739905, "standard_error": 0.00026789552188977996, "context_variance": 0.07783879809837435}, "rows": 100, "contexts": 5, "estimates": [0.0325210460324538, -0.16598496883072425], "epochs": [43.0, 29.0], "fit_seconds": 0.5686251790029928, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 1.3967259290002403, "place": {"host": "host", "pid": 24930, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910580.801799}');
INSERT INTO "trial_user_attributes" VALUES(7,5,'job','{"group": "mi", "stage": "search", "label": "proposal 1", "recipe": {"method": "neural", "variant": "mine", "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1, "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(8,4,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "cmi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.6788528118655973, "pmi_variance": 0.5163960576739905, "standard_error": 0.00026789552188977996, "context_variance": 0.07783879809837435}, "rows": 100, "contexts": 5, "estimates": [0.24140277690903256, 0.04070358024089882], "epochs": [27.0, 14.0], "fit_seconds": 0.39962109500265797, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.4017509519981104, "place": {"host": "host", "pid": 24930, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910581.7154777}');
INSERT INTO "trial_user_attributes" VALUES(9,6,'job','{"group": "mi", "stage": "search", "label": "proposal 2", "recipe": {"method": "neural", "variant": "smile", "clip": 3.62, "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1, "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(10,3,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.13557579373454387, 0.5709849105008764], "epochs": [40.0, 29.0], "fit_seconds": 1.620260645999224, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.2740449925745069, 0.2024080451191957], "epochs": [39.5, 17.0], "fit_seconds": 1.2510229690014967, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 2.874779450998176, "place": {"host": "host", "pid": 24929, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910583.1527598}');
INSERT INTO "trial_user_attributes" VALUES(11,5,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.13557579373454387, 0.5709849105008764], "epochs": [40.0, 29.0], "fit_seconds": 1.1834505639999406, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.2740449925745069, 0.2024080451191957], "epochs": [39.5, 17.0], "fit_seconds": 0.3641364559989597, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 1.5910651949998282, "place": {"host": "host", "pid": 24930, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910583.3765428}');
INSERT INTO "trial_user_attributes" VALUES(12,6,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.49042344398041876, 0.6241087074353977], "epochs": [36.5, 28.0], "fit_seconds": 0.26244755999869085, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.35042358455947553, 0.18661792610245787], "epochs": [39.5, 17.0], "fit_seconds": 0.1597372969990829, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.4250326719993609, "place": {"host": "host", "pid": 24929, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910583.610749}');
INSERT INTO "trial_user_attributes" VALUES(13,7,'job','{"group": "mi", "stage": "confirmation", "label": "proposal 2", "recipe": {"method": "neural", "variant": "smile", "clip": 3.62, "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1, "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(14,8,'job','{"group": "mi", "stage": "confirmation", "label": "ksg", "recipe": {"method": "ksg", "neighbours": 5}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(15,9,'job','{"group": "mi", "stage": "confirmation", "label": "cca", "recipe": {"method": "cca"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(16,7,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.669699192681197, 0.6271336851739276], "epochs": [38.5, 25.0], "fit_seconds": 0.3607034990018292, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.26085307071660224, 0.4692089446016756], "epochs": [26.0, 32.0], "fit_seconds": 0.15316986099787755, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.9683554718191733, 0.5856635495164408], "epochs": [34.0, 41.5], "fit_seconds": 0.18149019799966482, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.6997636209998745, "place": {"host": "host", "pid": 24930, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910584.3842626}');
INSERT INTO "trial_user_attributes" VALUES(17,10,'job','{"group": "mi", "stage": "confirmation", "label": "paper", "recipe": {"method": "neural", "variant": "mine", "batch_fraction": 0.1, "shuffle": "permutation", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "holdout", "patience": 10, "max_epochs": 1000, "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(18,8,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.6399674020126908, 0.6142932498196572], "epochs": [0.0, 0.0], "fit_seconds": 0.00901098300164449, "traces": [], "intervals": [[0.5666829204092689, 0.7132518836161126], [0.5474754001098185, 0.6811110995294958]], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.9596218450024026, "place": {"host": "host", "pid": 24930, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910585.3991268}');
INSERT INTO "trial_user_attributes" VALUES(19,11,'job','{"group": "mi", "stage": "confirmation", "label": "paper-honest", "recipe": {"method": "neural", "variant": "mine", "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1, "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(20,9,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [1.1086664323674578, 1.0579156239548198], "epochs": [0.0, 0.0], "fit_seconds": 0.0052476759992714506, "traces": [], "intervals": [[0.8929123171058067, 1.3244205476291089], [0.8778858335561089, 1.2379454143535304]], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.007071261999954004, "place": {"host": "host", "pid": 24930, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910585.4624515}');
INSERT INTO "trial_user_attributes" VALUES(21,10,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.8905611695661388, 0.9683760266313866], "epochs": [42.0, 45.0], "fit_seconds": 0.6048724940010288, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.3972444122452071, 0.7182819736653063], "epochs": [20.0, 24.0], "fit_seconds": 0.3336246439976094, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [1.086127486470381, 1.5004621655593597], "epochs": [29.0, 33.0], "fit_seconds": 0.4537165250003454, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 1.3995346490009979, "place": {"host": "host", "pid": 24930, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910586.8865592}');
INSERT INTO "trial_user_attributes" VALUES(22,11,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.10480150578674041, 0.525421121239324], "epochs": [32.5, 36.5], "fit_seconds": 0.462892510000529, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.12969131152561975, 0.44855909692930884], "epochs": [27.0, 33.0], "fit_seconds": 0.15025702999992063, "traces": [], "intervals": [], "ceiling": 4.605170185988092}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.6746942874855311, 0.618033589294359], "epochs": [41.5, 40.5], "fit_seconds": 0.18930122500023572, "traces": [], "intervals": [], "ceiling": 4.605170185988092}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.8116132259965525, "place": {"host": "host", "pid": 24930, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910587.7315688}');
INSERT INTO "trial_user_attributes" VALUES(23,12,'job','{"group": "mi", "stage": "budget", "label": "M = 400", "recipe": {"method": "neural", "variant": "smile", "clip": 3.62, "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1, "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 400}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(24,13,'job','{"group": "mi", "stage": "budget", "label": "M = 25", "recipe": {"method": "neural", "variant": "smile", "clip": 3.62, "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000, "stopping": "patience", "schedule": "constant", "weight_decay": 0.0, "averaging": 0.0, "preprocess": "none", "readout": "own", "debias": false, "ensemble": 1, "precision": "mixed"}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 25}], "replicates": 2, "seed": 3, "after": 2, "retries": null, "rival": null, "most_seconds": null}');
INSERT INTO "trial_user_attributes" VALUES(25,12,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 400}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 400, "contexts": null, "estimates": [0.9561205176024753, 1.025182994829151], "epochs": [41.5, 42.5], "fit_seconds": 0.8885427429995616, "traces": [], "intervals": [], "ceiling": 5.991464547107982}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.8904928399970231, "place": {"host": "host", "pid": 24930, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910588.698655}');
INSERT INTO "trial_user_attributes" VALUES(26,13,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 25}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 25, "contexts": null, "estimates": [0.0003603902451718684, 0.4907500496370264], "epochs": [11.5, 38.5], "fit_seconds": 0.6825046950034448, "traces": [], "intervals": [], "ceiling": 3.2188758248682006}], "failure": null, "traceback": null, "too_costly": false, "seconds": 0.68409609399896, "place": {"host": "host", "pid": 24930, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "44acce2b"}, "launched": 1798910567.816072, "recorded": 1798910589.4193265}');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,-2.08899404922956755115e+00,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,2.05095034620317306917e-01,'FINITE');
INSERT INTO "trial_values" VALUES(3,4,0,-4.3161202406432958023e-01,'FINITE');
INSERT INTO "trial_values" VALUES(4,3,0,-1.2988269421861324826e+00,'FINITE');
INSERT INTO "trial_values" VALUES(5,5,0,-1.2988269421861324826e+00,'FINITE');
INSERT INTO "trial_values" VALUES(6,5,1,3.86896754999725089874e-01,'FINITE');
INSERT INTO "trial_values" VALUES(7,6,0,-2.1086714900425143071e+00,'FINITE');
INSERT INTO "trial_values" VALUES(8,6,1,1.05546214249443437438e-01,'FINITE');
INSERT INTO "trial_values" VALUES(9,7,0,-2.74718014453702297217e+00,'FINITE');
INSERT INTO "trial_values" VALUES(10,8,0,-1.64830528340484083749e+00,'FINITE');
INSERT INTO "trial_values" VALUES(11,9,0,-6.559682070910155538e+00,'FINITE');
INSERT INTO "trial_values" VALUES(12,10,0,-2.46241698901089289819e+00,'FINITE');
INSERT INTO "trial_values" VALUES(13,11,0,-1.33238051301449322849e+00,'FINITE');
INSERT INTO "trial_values" VALUES(14,12,0,-4.28932382395400502161e+00,'FINITE');
INSERT INTO "trial_values" VALUES(15,13,0,-4.20377922153431060614e-01,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,2,'COMPLETE','2027-01-02 17:22:52.844083','2027-01-02 17:23:00.196515');
INSERT INTO "trials" VALUES(2,0,3,'COMPLETE','2027-01-02 17:22:52.864517','2027-01-02 17:23:01.072865');
INSERT INTO "trials" VALUES(3,1,2,'COMPLETE','2027-01-02 17:22:52.872964','2027-01-02 17:23:03.157437');
INSERT INTO "trials" VALUES(4,1,3,'COMPLETE','2027-01-02 17:23:00.202189','2027-01-02 17:23:01.719930');
INSERT INTO "trials" VALUES(5,0,4,'COMPLETE','2027-01-02 17:23:01.095973','2027-01-02 17:23:03.383809');
INSERT INTO "trials" VALUES(6,1,4,'COMPLETE','2027-01-02 17:23:01.729406','2027-01-02 17:23:03.616260');
INSERT INTO "trials" VALUES(7,0,5,'COMPLETE','2027-01-02 17:23:03.633380','2027-01-02 17:23:04.389229');
INSERT INTO "trials" VALUES(8,1,5,'COMPLETE','2027-01-02 17:23:03.645832','2027-01-02 17:23:05.403797');
INSERT INTO "trials" VALUES(9,2,5,'COMPLETE','2027-01-02 17:23:03.659268','2027-01-02 17:23:05.466777');
INSERT INTO "trials" VALUES(10,3,5,'COMPLETE','2027-01-02 17:23:04.394973','2027-01-02 17:23:06.891491');
INSERT INTO "trials" VALUES(11,4,5,'COMPLETE','2027-01-02 17:23:05.406897','2027-01-02 17:23:07.736713');
INSERT INTO "trials" VALUES(12,5,5,'COMPLETE','2027-01-02 17:23:07.746486','2027-01-02 17:23:08.704653');
INSERT INTO "trials" VALUES(13,6,5,'COMPLETE','2027-01-02 17:23:07.763583','2027-01-02 17:23:09.424100');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
