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
INSERT INTO "study_directions" VALUES(5,'MINIMIZE',5,0);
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
INSERT INTO "study_user_attributes" VALUES(1,1,'format_version','1');
INSERT INTO "study_user_attributes" VALUES(2,1,'id','"b93e2e8871bb414ca6d3e65130f3ba36"');
INSERT INTO "study_user_attributes" VALUES(3,1,'meaning','{"seed": 3, "budget": {"replicates": 2, "confirmation_replicates": 2, "finalists": 1}, "regime": {"mi": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "sigma": 1.0, "samples": 100, "search": {"noise": [0.3, 0.5]}, "confirm": {"noise": [0.2]}, "space": {"variant": ["mine", "smile"], "clip": {"low": 1.0, "high": 5.0, "log": false}}}}, "grid": {"cmi": {"task": ["gaussian-mean"], "quantity": ["cmi"], "n": [3], "noise": [0.2], "sigma": [1.0], "samples": [100], "recipes": {"paper": {"variant": "mine", "batch_fraction": 0.1, "contexts": 5, "shuffle": "permutation", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "holdout", "patience": 10, "max_epochs": 1000}, "smile": {"variant": "smile", "clip": 2.0, "batch_fraction": 0.1, "contexts": 5, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000}}, "replicates": 2}}}');
INSERT INTO "study_user_attributes" VALUES(4,1,'files','{}');
INSERT INTO "study_user_attributes" VALUES(5,1,'study','{"name": "tiny", "title": "A tiny stored study", "description": "", "report": "standard", "source": "title = \"A tiny stored study\"\nseed = 3\n\n[budget]\ntrials = 2\nreplicates = 2\nconfirmation_replicates = 2\nfinalists = 1\n\n[[regime]]\nname = \"mi\"\ntask = \"gaussian-mean\"\nquantity = \"mi\"\nn = 3\nsamples = 100\nsearch = { noise = [0.3, 0.5] }\nconfirm = { noise = [0.2] }\nspace = { variant = [\"mine\", \"smile\"], clip = { low = 1, high = 5 } }\n\n[[grid]]\nname = \"cmi\"\ntask = \"gaussian-mean\"\nquantity = \"cmi\"\nn = 3\nnoise = 0.2\nsamples = 100\nrecipes = [\"paper\", \"smile\"]\n", "most_replicates": null, "trials": 2, "path": "tiny.toml"}');
INSERT INTO "study_user_attributes" VALUES(6,1,'finished','true');
INSERT INTO "study_user_attributes" VALUES(7,1,'software','[{"studyrun": "0.1.0", "python": "3.11.7", "ray": "2.61.0", "optuna": "5.1.0", "mlflow": "3.19.0", "numpy": "2.4.6"}]');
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
INSERT INTO "trial_user_attributes" VALUES(1,1,'job','{"group": "mi", "stage": "search", "label": "paper", "recipe": {"variant": "mine", "batch_fraction": 0.1, "shuffle": "permutation", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "holdout", "patience": 10, "max_epochs": 1000}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null}');
INSERT INTO "trial_user_attributes" VALUES(2,2,'job','{"group": "cmi", "stage": "grid", "label": "smile", "recipe": {"variant": "smile", "clip": 2.0, "batch_fraction": 0.1, "contexts": 5, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000}, "cells": [{"task": "gaussian-mean", "quantity": "cmi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null}');
INSERT INTO "trial_user_attributes" VALUES(3,3,'job','{"group": "mi", "stage": "search", "label": "paper-honest", "recipe": {"variant": "mine", "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null}');
INSERT INTO "trial_user_attributes" VALUES(4,1,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.6833359482189398, 1.076141209617182], "epochs": [28.0, 34.0], "fit_seconds": 0.15199280399974668, "traces": []}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.6775248381115531, 0.3991451427408843], "epochs": [26.0, 20.0], "fit_seconds": 0.07351771200046642, "traces": []}], "failure": null, "traceback": null, "seconds": 0.22818366899991815, "place": {"host": "host", "pid": 750, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "7798c928"}, "launched": 1798904215.2091649, "recorded": 1798904225.5184958}');
INSERT INTO "trial_user_attributes" VALUES(5,4,'job','{"group": "cmi", "stage": "grid", "label": "paper", "recipe": {"variant": "mine", "batch_fraction": 0.1, "contexts": 5, "shuffle": "permutation", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "holdout", "patience": 10, "max_epochs": 1000}, "cells": [{"task": "gaussian-mean", "quantity": "cmi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null}');
INSERT INTO "trial_user_attributes" VALUES(6,2,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "cmi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.6788528118655973, "pmi_variance": 0.5163960576739905, "standard_error": 0.00026789552188977996, "context_variance": 0.07783879809837435}, "rows": 100, "contexts": 5, "estimates": [0.03200370544830858, -0.16504787443141994], "epochs": [43.0, 29.0], "fit_seconds": 0.1586381180004537, "traces": []}], "failure": null, "traceback": null, "seconds": 0.5624273120010912, "place": {"host": "host", "pid": 751, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "7798c928"}, "launched": 1798904215.2091649, "recorded": 1798904226.0472438}');
INSERT INTO "trial_user_attributes" VALUES(7,5,'job','{"group": "mi", "stage": "search", "label": "proposal 1", "recipe": {"variant": "mine", "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null}');
INSERT INTO "trial_user_attributes" VALUES(8,3,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.02153980131782207, 0.5714988547745745], "epochs": [38.5, 29.0], "fit_seconds": 0.24080604600021616, "traces": []}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.2548488038140597, 0.20229670108001954], "epochs": [42.5, 17.0], "fit_seconds": 0.1388106409995089, "traces": []}], "failure": null, "traceback": null, "seconds": 0.3871382460001769, "place": {"host": "host", "pid": 750, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "7798c928"}, "launched": 1798904215.2091649, "recorded": 1798904226.1134093}');
INSERT INTO "trial_user_attributes" VALUES(9,6,'job','{"group": "mi", "stage": "search", "label": "proposal 2", "recipe": {"variant": "smile", "clip": 3.62, "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 0, "retries": null}');
INSERT INTO "trial_user_attributes" VALUES(10,4,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "cmi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.6788528118655973, "pmi_variance": 0.5163960576739905, "standard_error": 0.00026789552188977996, "context_variance": 0.07783879809837435}, "rows": 100, "contexts": 5, "estimates": [0.24069509036746894, 0.04064000899253006], "epochs": [27.0, 14.0], "fit_seconds": 0.08004395600073622, "traces": []}], "failure": null, "traceback": null, "seconds": 0.08205544500015094, "place": {"host": "host", "pid": 751, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "7798c928"}, "launched": 1798904215.2091649, "recorded": 1798904226.2390985}');
INSERT INTO "trial_user_attributes" VALUES(11,6,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.4912619586568138, 0.6241360913342109], "epochs": [36.5, 28.0], "fit_seconds": 0.19396975100062264, "traces": []}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.3354259278290544, 0.1862708396502398], "epochs": [43.0, 17.0], "fit_seconds": 0.11955151799884334, "traces": []}], "failure": null, "traceback": null, "seconds": 0.31528185199931613, "place": {"host": "host", "pid": 750, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "7798c928"}, "launched": 1798904215.2091649, "recorded": 1798904226.477194}');
INSERT INTO "trial_user_attributes" VALUES(12,5,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.02153980131782207, 0.5714988547745745], "epochs": [38.5, 29.0], "fit_seconds": 0.29444665299888584, "traces": []}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.2548488038140597, 0.20229670108001954], "epochs": [42.5, 17.0], "fit_seconds": 0.12413243300034082, "traces": []}], "failure": null, "traceback": null, "seconds": 0.42328847399949154, "place": {"host": "host", "pid": 751, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "7798c928"}, "launched": 1798904215.2091649, "recorded": 1798904226.6855915}');
INSERT INTO "trial_user_attributes" VALUES(13,7,'job','{"group": "mi", "stage": "confirmation", "label": "proposal 2", "recipe": {"variant": "smile", "clip": 3.62, "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null}');
INSERT INTO "trial_user_attributes" VALUES(14,8,'job','{"group": "mi", "stage": "confirmation", "label": "paper", "recipe": {"variant": "mine", "batch_fraction": 0.1, "shuffle": "permutation", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "holdout", "patience": 10, "max_epochs": 1000}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null}');
INSERT INTO "trial_user_attributes" VALUES(15,9,'job','{"group": "mi", "stage": "confirmation", "label": "paper-honest", "recipe": {"variant": "mine", "batch_fraction": 0.1, "shuffle": "derangement", "critic": "joint", "width": 100, "depth": 3, "activation": "elu", "learning_rate": 0.001, "protocol": "cross-fit", "folds": 2, "report_negatives": 16, "patience": 10, "max_epochs": 1000}, "cells": [{"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}], "replicates": 2, "seed": 3, "after": 2, "retries": null}');
INSERT INTO "trial_user_attributes" VALUES(16,7,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.6698726072130456, 0.6270397209808297], "epochs": [38.5, 25.0], "fit_seconds": 0.2727700420000474, "traces": []}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.2606050963505706, 0.46904391674824764], "epochs": [26.0, 32.0], "fit_seconds": 0.09968073699928937, "traces": []}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.9681555020300192, 0.5858646225425233], "epochs": [34.0, 41.5], "fit_seconds": 0.12403412499952537, "traces": []}], "failure": null, "traceback": null, "seconds": 0.4997832830013067, "place": {"host": "host", "pid": 750, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "7798c928"}, "launched": 1798904215.2091649, "recorded": 1798904227.2491255}');
INSERT INTO "trial_user_attributes" VALUES(17,8,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.8927816782602003, 0.9688751671739477], "epochs": [42.0, 45.0], "fit_seconds": 0.15634193099867844, "traces": []}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.3971592026778836, 0.715167638782972], "epochs": [20.0, 24.0], "fit_seconds": 0.07748675800030469, "traces": []}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [1.08559675590896, 1.4989808887475893], "epochs": [29.0, 33.0], "fit_seconds": 0.0945984200006933, "traces": []}], "failure": null, "traceback": null, "seconds": 0.33103969100011454, "place": {"host": "host", "pid": 750, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "7798c928"}, "launched": 1798904215.2091649, "recorded": 1798904227.598606}');
INSERT INTO "trial_user_attributes" VALUES(18,9,'outcome','{"measurements": [{"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.3, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.7741751102271311, "pmi_variance": 0.7874015748031495, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.10659481241331803, 0.5243180067662323], "epochs": [32.5, 36.5], "fit_seconds": 0.11869490199933352, "traces": []}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.5, "sigma": 1.0, "samples": 100}, "truth": {"value": 0.4236489301936018, "pmi_variance": 0.5714285714285715, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.1296710330369008, 0.4479064927194507], "epochs": [27.0, 33.0], "fit_seconds": 0.10783425299996452, "traces": []}, {"cell": {"task": "gaussian-mean", "quantity": "mi", "n": 3, "noise": 0.2, "sigma": 1.0, "samples": 100}, "truth": {"value": 1.116796110753547, "pmi_variance": 0.8928571428571429, "standard_error": 0.0, "context_variance": 0.0}, "rows": 100, "contexts": null, "estimates": [0.675500902068066, 0.6207167485526529], "epochs": [41.5, 40.5], "fit_seconds": 0.13523970200003532, "traces": []}], "failure": null, "traceback": null, "seconds": 0.36431011099921307, "place": {"host": "host", "pid": 750, "device": "cpu", "processor": "AMD EPYC", "visible_gpus": null, "threads": 1, "torch": "2.13.0+cpu", "node": "7798c928"}, "launched": 1798904215.2091649, "recorded": 1798904227.9818678}');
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
INSERT INTO "trial_values" VALUES(1,1,0,-2.09873729537521924726e+00,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,2.04287376743610249452e-01,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,-1.10631176489907234739e+00,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,-4.30441978306338679516e-01,'FINITE');
INSERT INTO "trial_values" VALUES(5,6,0,-2.09044321875676830657e+00,'FINITE');
INSERT INTO "trial_values" VALUES(6,5,0,-1.10631176489907234739e+00,'FINITE');
INSERT INTO "trial_values" VALUES(7,7,0,-2.74667038708618926889e+00,'FINITE');
INSERT INTO "trial_values" VALUES(8,8,0,-2.46729143596309929975e+00,'FINITE');
INSERT INTO "trial_values" VALUES(9,9,0,-1.33621504557907910815e+00,'FINITE');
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
INSERT INTO "trials" VALUES(1,0,2,'COMPLETE','2027-01-02 15:37:02.019311','2027-01-02 15:37:05.524544');
INSERT INTO "trials" VALUES(2,0,3,'COMPLETE','2027-01-02 15:37:02.039868','2027-01-02 15:37:06.054773');
INSERT INTO "trials" VALUES(3,1,2,'COMPLETE','2027-01-02 15:37:02.048832','2027-01-02 15:37:06.118780');
INSERT INTO "trials" VALUES(4,1,3,'COMPLETE','2027-01-02 15:37:05.531996','2027-01-02 15:37:06.244125');
INSERT INTO "trials" VALUES(5,0,4,'COMPLETE','2027-01-02 15:37:06.072906','2027-01-02 15:37:06.691551');
INSERT INTO "trials" VALUES(6,1,4,'COMPLETE','2027-01-02 15:37:06.131215','2027-01-02 15:37:06.481342');
INSERT INTO "trials" VALUES(7,0,5,'COMPLETE','2027-01-02 15:37:06.699690','2027-01-02 15:37:07.253418');
INSERT INTO "trials" VALUES(8,1,5,'COMPLETE','2027-01-02 15:37:06.711623','2027-01-02 15:37:07.603284');
INSERT INTO "trials" VALUES(9,2,5,'COMPLETE','2027-01-02 15:37:06.723385','2027-01-02 15:37:07.986482');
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
